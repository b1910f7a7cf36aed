package store

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/linkscan/linkscan/platform"
)

// disk makes every change to one of the store's folders.
type disk struct {
	dir string
	// before is [Options.BeforeChange].
	before func() error
}

const temporaryEnding = ".new"

func (d disk) path(name string) string { return filepath.Join(d.dir, name) }

// read returns a file's content. The zero disk, that of a project without a store, has none.
func (d disk) read(name string) ([]byte, error) {
	if d.dir == "" {
		return nil, fs.ErrNotExist
	}
	return os.ReadFile(d.path(name))
}

func (d disk) exists() bool { return d.holds(".") }

func (d disk) holds(name string) bool {
	_, err := os.Stat(d.path(name))
	return err == nil
}

func (d disk) do(change func() error) error {
	if d.before != nil {
		if err := d.before(); err != nil {
			return err
		}
	}
	return change()
}

// create durably makes the folder, and those above it.
func (d disk) create() error {
	if _, err := os.Stat(d.dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := disk{filepath.Dir(d.dir), d.before}
	if parent.dir != d.dir {
		if err := parent.create(); err != nil {
			return err
		}
	}
	if err := d.do(func() error { return os.MkdirAll(d.dir, 0o700) }); err != nil {
		return err
	}
	return parent.flushNames()
}

func (d disk) flushNames() error { return d.do(func() error { return flushFolder(d.dir) }) }

// An output is a file that is written from some offset on.
type output struct {
	disk disk
	file *os.File
	// start is where writing began, and at is where it has come to.
	start, at int64
}

func (d disk) openOutput(name string, at int64) (*output, error) {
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

// writeLast writes data, and cuts off whatever follows it.
func (o *output) writeLast(data []byte) error {
	if _, err := o.Write(data); err != nil {
		return err
	}
	info, err := o.file.Stat()
	if err != nil || info.Size() <= o.at {
		return err
	}
	return o.file.Truncate(o.at)
}

// A flusher is [flushFully], [flushInOrder] or [flushNothing].
type flusher func(*os.File) error

// flushFully returns when the file's content would survive a power cut.
func flushFully(file *os.File) error { return file.Sync() }

func flushNothing(*os.File) error { return nil }

// flush flushes what was written and, if the file is new, its name.
func (o *output) flush(flush flusher) error {
	err := o.disk.do(func() error { return flush(o.file) })
	if err != nil || o.start > 0 {
		return err
	}
	return o.disk.flushNames()
}

// finish flushes what was written, and closes the file. If that fails, it takes the bytes back.
func (o *output) finish(flush flusher) error {
	if err := o.flush(flush); err != nil {
		o.discard()
		return err
	}
	return o.file.Close()
}

// discard takes back what was written, and closes the file.
func (o *output) discard() {
	_ = o.file.Truncate(o.start) // if this fails, readers pass over the unfinished end
	_ = o.file.Close()
}

// appendAt writes data at an offset, in place of any unfinished end, and flushes it.
func (d disk) appendAt(name string, at int64, data []byte, flush flusher) error {
	o, err := d.openOutput(name, at)
	if err != nil {
		return err
	}
	if err := o.writeLast(data); err != nil {
		o.discard()
		return err
	}
	return o.finish(flush)
}

// overwrite writes a small file in place without flushing it, for what may be lost.
func (d disk) overwrite(name string, data []byte) error {
	o, err := d.openOutput(name, 0)
	if err != nil {
		return err
	}
	err = o.writeLast(data)
	return errors.Join(err, o.file.Close())
}

// flush makes a file durable as it is.
func (d disk) flush(name string) error {
	file, err := os.OpenFile(d.path(name), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	err = d.do(func() error { return flushFully(file) })
	return errors.Join(err, file.Close())
}

// replace durably gives a file new content, all at once.
func (d disk) replace(name string, data []byte) error {
	return d.replaceWith(name, writing(data))
}

func writing(data []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}
}

func (d disk) replaceWith(name string, write func(io.Writer) error) error {
	if err := d.swapIn(name, write, flushFully); err != nil {
		return err
	}
	return d.flushNames()
}

// swapIn writes a file under a temporary name, and then gives it its own.
func (d disk) swapIn(name string, write func(io.Writer) error, flush flusher) error {
	temporary := name + temporaryEnding
	err := d.writeWhole(temporary, write, flush)
	if err == nil {
		err = d.do(func() error { return rename(d.path(temporary), d.path(name)) })
	}
	if err != nil {
		_ = d.remove(temporary) // or else the next attempt does
	}
	return err
}

func (d disk) writeWhole(name string, write func(io.Writer) error, flush flusher) error {
	if err := d.remove(name); err != nil {
		return err
	}
	o, err := d.openOutput(name, 0)
	if err != nil {
		return err
	}
	err = write(o)
	if err == nil {
		err = d.do(func() error { return flush(o.file) })
	}
	return errors.Join(err, o.file.Close())
}

// rename waits for a virus scanner or a reader that holds either file for a moment.
func rename(from, to string) error {
	return platform.RetryInUse(func() error { return os.Rename(from, to) })
}

// remove removes a file, if it is there.
func (d disk) remove(name string) error {
	return d.do(func() error {
		if err := os.Remove(d.path(name)); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	})
}

// destroy removes the folder and all in it.
func (d disk) destroy() error { return d.do(func() error { return os.RemoveAll(d.dir) }) }

// names lists the folder in order. One that is missing is empty.
func (d disk) names() ([]string, error) {
	entries, err := os.ReadDir(d.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}
