package checkpoint

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
)

// disk makes every change to a store's folder.
type disk struct {
	dir string
	// before, if set, runs ahead of each change and can fail it. Tests use it to
	// stop at every step.
	before func() error
}

const temporaryEnding = ".new"

func (d *disk) path(name string) string { return filepath.Join(d.dir, name) }

func (d *disk) do(change func() error) error {
	if d.before != nil {
		if err := d.before(); err != nil {
			return err
		}
	}
	return change()
}

// An output is a file that is written from some offset on.
type output struct {
	disk *disk
	file *os.File
	// start is where writing began, and at where it has come to.
	start, at int64
}

func (d *disk) openOutput(name string, at int64) (*output, error) {
	o := &output{disk: d, start: at, at: at}
	err := d.do(func() (err error) {
		o.file, err = os.OpenFile(d.path(name), os.O_WRONLY|os.O_CREATE, 0o600)
		return err
	})
	return o, err
}

func (o *output) Write(p []byte) (n int, err error) {
	err = o.disk.do(func() (err error) {
		n, err = o.file.WriteAt(p, o.at)
		return err
	})
	o.at += int64(n)
	return n, err
}

// finish makes what was written durable, unless err says that writing failed: then
// it takes it back.
func (o *output) finish(err error) error {
	if err == nil {
		err = o.disk.do(o.file.Sync)
	}
	if err == nil && o.start == 0 {
		err = o.disk.do(func() error { return syncDir(o.disk.dir) })
	}
	if err != nil {
		_ = o.file.Truncate(o.start) // if this fails too, readers pass over the unfinished end
	}
	return errors.Join(err, o.file.Close())
}

// appendAt durably writes data at an offset, in place of any unfinished end.
func (d *disk) appendAt(name string, at int64, data []byte) error {
	o, err := d.openOutput(name, at)
	if err != nil {
		return err
	}
	if _, err = o.Write(data); err == nil {
		if info, failed := o.file.Stat(); failed == nil && info.Size() > o.at {
			err = o.file.Truncate(o.at)
		}
	}
	return o.finish(err)
}

// replace durably gives a file new content, all at once.
func (d *disk) replace(name string, data []byte) error {
	return d.replaceWith(name, func(w io.Writer) error {
		_, err := bytes.NewReader(data).WriteTo(w)
		return err
	})
}

func (d *disk) replaceWith(name string, write func(io.Writer) error) error {
	temporary := name + temporaryEnding
	if err := d.remove(temporary); err != nil {
		return err
	}
	o, err := d.openOutput(temporary, 0)
	if err != nil {
		return err
	}
	if err = o.finish(write(o)); err == nil {
		err = d.do(func() error { return os.Rename(d.path(temporary), d.path(name)) })
	}
	if err != nil {
		return errors.Join(err, d.remove(temporary))
	}
	return d.do(func() error { return syncDir(d.dir) })
}

// overwrite writes a small file without flushing it, for what may be lost.
func (d *disk) overwrite(name string, data []byte) error {
	o, err := d.openOutput(name, 0)
	if err != nil {
		return err
	}
	_, err = o.Write(data)
	return errors.Join(err, o.file.Close())
}

func (d *disk) remove(name string) error {
	return d.do(func() error {
		if err := os.Remove(d.path(name)); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	})
}

// syncDir makes a folder's names durable, where a folder can be flushed. NTFS
// journals them by itself.
func syncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	if err = dir.Sync(); errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EINVAL) {
		err = nil
	}
	return errors.Join(err, dir.Close())
}
