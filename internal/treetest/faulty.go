package treetest

import "github.com/linkscan/linkscan/platform"

// Before returns the tree's root with a function that runs ahead of each change to the
// tree, and can fail it.
func (t *Tree) Before(change func(operation, name string) error) *platform.Root {
	root := *t.Root
	root.Dir = watchedDir{root.Dir, change}
	return &root
}

type watcher func(operation, name string) error

func (w watcher) do(operation, name string, change func() error) error {
	if err := w(operation, name); err != nil {
		return err
	}
	return change()
}

type watchedDir struct {
	platform.Dir
	watcher
}

func (d watchedDir) OpenDir(name string) (platform.Dir, error) {
	inner, err := d.Dir.OpenDir(name)
	return watchedDir{inner, d.watcher}, err
}

func (d watchedDir) Create(name string, perm platform.Perm) (platform.File, error) {
	var f platform.File
	if err := d.do("create", name, func() (err error) { f, err = d.Dir.Create(name, perm); return err }); err != nil {
		return nil, err
	}
	return watchedFile{f, d.watcher}, nil
}

func (d watchedDir) Mkdir(name string, perm platform.Perm) error {
	return d.do("mkdir", name, func() error { return d.Dir.Mkdir(name, perm) })
}

func (d watchedDir) MakeLink(name string, link platform.Link) error {
	return d.do("link", name, func() error { return d.Dir.MakeLink(name, link) })
}

func (d watchedDir) Hardlink(name string, from platform.Dir, old string) error {
	return d.do("link", name, func() error { return d.Dir.Hardlink(name, from.(watchedDir).Dir, old) })
}

func (d watchedDir) Rename(old, name string, mode platform.RenameMode) error {
	return d.do("rename", name, func() error { return d.Dir.Rename(old, name, mode) })
}

func (d watchedDir) Remove(name string) error {
	return d.do("remove", name, func() error { return d.Dir.Remove(name) })
}

func (d watchedDir) RemoveDir(name string) error {
	return d.do("remove", name, func() error { return d.Dir.RemoveDir(name) })
}

type watchedFile struct {
	platform.File
	watcher
}

func (f watchedFile) WriteAt(p []byte, offset int64) (n int, err error) {
	err = f.do("write", "", func() (err error) { n, err = f.File.WriteAt(p, offset); return err })
	return n, err
}
