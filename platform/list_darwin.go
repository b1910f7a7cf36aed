//go:build !portable

package platform

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// lister is empty: readdir needs only the descriptor.
type lister struct{}

func rootLister(string) lister     { return lister{} }
func (lister) child(string) lister { return lister{} }

// list reads through os.File, which is Go's only way to libc's readdir.
// Getdirentries is emulated, in quadratic time.
func (d *unixDir) list(each func([]Entry) bool) error {
	const batchSize = 1024
	fd, err := unix.FcntlInt(uintptr(d.fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	f := os.NewFile(uintptr(fd), ".")
	defer f.Close()
	var batch []Entry
	for {
		entries, err := f.ReadDir(batchSize)
		if errors.Is(err, io.EOF) {
			return nil
		}
		batch = batch[:0]
		for _, e := range entries {
			kind := Special
			switch e.Type() {
			case 0:
				kind = Regular
			case fs.ModeDir:
				kind = Directory
			case fs.ModeSymlink:
				kind = Symlink
			}
			batch = append(batch, Entry{Name: e.Name(), Kind: kind})
		}
		if err != nil || !each(batch) {
			return err
		}
	}
}
