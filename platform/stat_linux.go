package platform

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	maxHops    = 40
	searchOnly = unix.O_PATH
)

func fstat(fd int) (info Info, err error) {
	err = retry(func() error { return statx(fd, "", unix.AT_EMPTY_PATH, &info) })
	return info, err
}

func lstatAt(fd int, name string, info *Info) error {
	return statx(fd, name, unix.AT_SYMLINK_NOFOLLOW|unix.AT_NO_AUTOMOUNT, info)
}

// statx is the only stat that reveals a bind-mounted file. The call is made
// here because the wrapper in x/sys copies each name to the heap.
func statx(fd int, name string, flags int, info *Info) error {
	var text [unix.NAME_MAX + 1]byte
	if len(name) >= len(text) {
		return fstatat(fd, name, flags, info)
	}
	copy(text[:], name)
	var st unix.Statx_t
	_, _, errno := unix.Syscall6(unix.SYS_STATX, uintptr(fd), uintptr(unsafe.Pointer(&text)), uintptr(flags),
		unix.STATX_BASIC_STATS, uintptr(unsafe.Pointer(&st)), 0)
	switch errno {
	case 0:
	case unix.ENOSYS, unix.EPERM: // a kernel before 4.11, or a container's filter
		return fstatat(fd, name, flags, info)
	default:
		return errno
	}
	*info = Info{
		ID:    FileID{Volume: unix.Mkdev(st.Dev_major, st.Dev_minor), Low: st.Ino},
		Size:  int64(st.Size),
		Mtime: st.Mtime.Sec*1e9 + int64(st.Mtime.Nsec),
		Ctime: st.Ctime.Sec*1e9 + int64(st.Ctime.Nsec),
		Owner: Owner{st.Uid, st.Gid},
		Perm:  Perm(st.Mode) & AllPerm,
		Kind:  kindOfMode(uint32(st.Mode)),
		Mount: st.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0,
	}
	if st.Mask&unix.STATX_NLINK != 0 {
		info.Links = st.Nlink
	}
	return nil
}
