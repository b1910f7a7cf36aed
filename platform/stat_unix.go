//go:build unix

package platform

import "golang.org/x/sys/unix"

func kindOfMode(mode uint32) Kind {
	switch mode & unix.S_IFMT {
	case unix.S_IFREG:
		return Regular
	case unix.S_IFDIR:
		return Directory
	case unix.S_IFLNK:
		return Symlink
	}
	return Special
}

//nolint:unconvert // the fields' types differ between systems
func infoOfStat(st *unix.Stat_t) Info {
	return Info{
		ID:    FileID{Volume: uint64(st.Dev), Low: st.Ino},
		Size:  st.Size,
		Mtime: st.Mtim.Nano(),
		Ctime: st.Ctim.Nano(),
		Owner: Owner{st.Uid, st.Gid},
		Links: uint32(st.Nlink),
		Perm:  Perm(st.Mode) & AllPerm,
		Kind:  kindOfMode(uint32(st.Mode)),

		Offline: dataless(st),
	}
}

func fstatat(fd int, name string, flags int, info *Info) error {
	var st unix.Stat_t
	err := unix.Fstatat(fd, name, &st, flags)
	*info = infoOfStat(&st)
	return err
}
