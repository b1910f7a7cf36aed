package restore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"

	"github.com/linkscan/linkscan/internal/claude"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/internal/hookstate"
	"github.com/linkscan/linkscan/restore/tree"
)

// This file puts the hook in one of Claude Code's settings files, and takes it out again.

// A settingsFile is one of Claude Code's.
type settingsFile struct {
	home string
	// root is the nearest folder that exists, and path is absolute.
	root, path string
	// content is nil if there is no file, and hook if linkscan's is not in it. isCurrent says that
	// the hook listens to all events.
	content   []byte
	hook      *claude.Hook
	isCurrent bool
}

func readSettings(home, path string, hook claude.Hook) (*settingsFile, error) {
	dir := filepath.Dir(path)
	f := &settingsFile{home: home, root: dir}
	for !exists(f.root) && filepath.Dir(f.root) != f.root {
		f.root = filepath.Dir(f.root)
	}
	f.root = realPath(f.root)
	f.path = platform.Join(realPath(dir), filepath.Base(path))
	var err error
	f.content, err = claude.ReadSettings(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return f, nil
	}
	if err == nil {
		f.hook, f.isCurrent, err = claude.Installed(f.content, hook)
	}
	return f, err
}

func (f *settingsFile) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s was left as it is: %w", f.path, platform.Cause(err))
}

// resolved returns the file that the path leads to, or "" if there is none.
func (f *settingsFile) resolved() string {
	actual, _ := filepath.EvalSymlinks(f.path) //nolint:forbidigo // it is only told to the user
	return filepath.ToSlash(actual)
}

// original returns the file as it would be without the hook, and whether its folder was made for it.
func (f *settingsFile) original(hook claude.Hook) (content []byte, madeFolder bool, err error) {
	receipt := hookstate.ReadReceipt(f.home, f.path)
	switch {
	case f.content == nil:
		return nil, !exists(filepath.Dir(f.path)), nil
	case bytes.Equal(receipt.Installed, f.content) && receipt.Installed != nil:
		return receipt.Original, receipt.MadeFolder, nil
	case f.hook == nil:
		return f.content, false, nil
	}
	content, err = claude.Uninstall(f.content, hook)
	return content, false, err
}

func (f *settingsFile) install(ctx context.Context, hook claude.Hook) (changed bool, err error) {
	var receipt hookstate.Receipt
	receipt.Installed, err = claude.Install(f.content, hook)
	if err != nil || bytes.Equal(receipt.Installed, f.content) {
		return false, f.wrap(err)
	}
	receipt.Original, receipt.MadeFolder, err = f.original(hook)
	if err == nil {
		err = hookstate.WriteReceipt(f.home, f.path, &receipt)
	}
	if err == nil {
		err = f.write(ctx, receipt.Installed, false)
	}
	return err == nil, f.wrap(err)
}

func (f *settingsFile) uninstall(ctx context.Context, hook claude.Hook) (changed bool, err error) {
	if f.hook == nil {
		return false, nil
	}
	original, madeFolder, err := f.original(hook)
	if err == nil {
		err = f.write(ctx, original, madeFolder)
	}
	if err != nil {
		return false, f.wrap(err)
	}
	return true, hookstate.WriteReceipt(f.home, f.path, nil)
}

// write replaces the file as a restore does: all at once, keeping its mode, and keeping any link to
// it. With nil content it removes the file and, if asked, its folder if that is then empty.
func (f *settingsFile) write(ctx context.Context, content []byte, withFolder bool) error {
	root := f.root
	if withFolder {
		root = filepath.Dir(root)
	}
	p, err := Open(root, Config{Home: f.home})
	if err != nil {
		return err
	}
	defer p.Close()
	path, _ := p.root.Rel(f.path)
	options := Options{WithoutUndo: true, ReplaceInUse: true}
	var wanted, base tree.Builder
	if content == nil {
		wanted.Add(path, tree.Node{})
	} else {
		wanted.Add(path, tree.Node{Info: platform.Info{Kind: platform.Regular, Perm: 0o666, Size: int64(len(content))}, Has: tree.Size})
		options.Paths = []string{path}
		options.Links = ThroughLinks
	}
	if withFolder { // a folder that only the base has is removed
		wanted = tree.Builder{}
		base.Add(path, tree.Node{Info: platform.Info{Kind: platform.Regular}})
	}
	file, _ := wanted.Finish(nil)
	file.Partial = true
	file.Content = func(*tree.Node) (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil }
	from := p.TreeSource("settings", file)
	if withFolder {
		from.base, _ = base.Finish(nil)
	}
	r, err := p.restore(ctx, from, options)
	switch {
	case err != nil:
		return err
	case len(r.Failed) > 0:
		return r.Failed[0].Err
	case len(r.Skipped) > 0 && content == nil: // it is a link, which stays
		return f.write(ctx, []byte("{}\n"), false)
	case len(r.Skipped) > 0:
		return errors.New(r.Skipped[0].String())
	}
	return nil
}
