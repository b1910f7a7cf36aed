package source

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"path"
	"strings"

	"github.com/linkscan/linkscan/internal/ignore"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore"
)

const tarBlock, roomForRules = 512, 32 << 20

// A tarball is read twice: once for its members, and once for the wanted content.
// A plain one without sparse members is the second time read at offsets, in parallel.
type tarball struct {
	*archive
	decompress decompressor
	// listed holds the members in order; an item's Ref is the number of the one
	// that has its content.
	listed []*tarMember
	byName map[string]int
	// rules holds ignore files by number, as far as there is room. A plan that deletes
	// needs them, and would otherwise expand the archive once more.
	rules map[uint64][]byte
	room  int64
}

type tarMember struct {
	name   string
	offset int64
	item   restore.Item
}

func (a *archive) readTar(ctx context.Context, decompress decompressor) (Closer, error) {
	t := &tarball{archive: a, decompress: decompress, rules: map[uint64][]byte{}, room: roomForRules}
	if err := t.list(ctx); err != nil {
		return nil, err
	}
	offsets, sparse := make([]int64, len(t.listed)), false
	for i := range t.listed {
		m := t.listed[i]
		if m.item.Kind == platform.Regular {
			m.item.Links = t.listed[m.item.Ref].item.Links
		}
		if offsets[i], sparse = m.offset, sparse || m.item.Sparse; m.name != "" {
			a.place(m.name, &m.item)
		}
	}
	if t.listed, t.byName = nil, nil; decompress != nil || sparse {
		return t, nil
	}
	a.open = func(file *restore.Item) (io.ReadCloser, error) {
		return io.NopCloser(steady{io.NewSectionReader(a.file, offsets[file.Ref], file.Size), a}), nil
	}
	return a, nil
}

func (t *tarball) list(ctx context.Context) error {
	in, err := openTarInput(ctx, t.file, t.size, t.decompress)
	if err != nil {
		return damaged(err)
	}
	defer in.Close()
	members, sum, block := tar.NewReader(in), sha256.New(), make([]byte, 128<<10)
	for {
		header, err := members.Next()
		switch {
		case errors.Is(err, io.EOF):
			return t.checkEnd(in)
		case err != nil && len(t.listed) == 0 && (errors.Is(err, tar.ErrHeader) || t.decompress == nil && t.size < tarBlock):
			return errors.New("it is not a folder, nor a tar, tar.gz, tar.zst or zip archive")
		case err != nil && !errors.Is(err, tar.ErrInsecurePath):
			return damaged(err)
		}
		if err := t.admit(header.Size); err != nil {
			return err
		}
		m := &tarMember{name: header.Name, offset: in.position}
		if err := t.describe(header, m); err != nil {
			return err
		}
		if t.decompress != nil && m.item.Kind == platform.Regular && header.Typeflag != tar.TypeLink {
			if err := t.digest(sum, m, members, block); err != nil {
				return damaged(err)
			}
		}
		if t.listed = append(t.listed, m); t.byName != nil {
			t.remember(len(t.listed) - 1)
		}
	}
}

// digest reads a member's content for its digest, and keeps that of an ignore file.
func (t *tarball) digest(sum hash.Hash, m *tarMember, content io.Reader, block []byte) (err error) {
	sum.Reset()
	if path.Base(m.name) == ignore.RulesFile && m.item.Size <= t.room {
		t.room -= m.item.Size
		t.rules[m.item.Ref], err = io.ReadAll(io.TeeReader(content, sum))
	} else {
		_, err = io.CopyBuffer(sum, struct{ io.Reader }{content}, block)
	}
	sum.Sum(m.item.Digest[:0])
	return err
}

// checkEnd judges how the members ended.
func (t *tarball) checkEnd(in *tarInput) error {
	if in.ended && in.position%tarBlock != 0 {
		return damaged(io.ErrUnexpectedEOF)
	} else if in.ended {
		t.doubt = errors.New("the tar has no end marker, so members may be missing")
	}
	more, err := in.finish()
	if more {
		t.doubt = errors.New("the tar has data after its end marker, which is not read")
	}
	return err
}

func (t *tarball) describe(h *tar.Header, m *tarMember) error {
	const gnuDumpDir, gnuVolumeLabel, gnuContinued = 'D', 'V', 'M'
	it, number := &m.item, uint64(len(t.listed))
	it.Perm, it.Mtime = platform.Perm(h.Mode)&platform.AllPerm, h.ModTime.UnixNano()
	it.Owner, it.HasOwner = platform.Owner{User: uint32(h.Uid), Group: uint32(h.Gid)}, true
	switch h.Typeflag {
	case tar.TypeReg, tar.TypeCont, tar.TypeGNUSparse:
		it.Kind, it.Size, it.Ref, it.ID, it.Links = platform.Regular, h.Size, number, groupID(number), 1
		it.Sparse = h.Typeflag == tar.TypeGNUSparse
		for key := range h.PAXRecords {
			it.Sparse = it.Sparse || strings.HasPrefix(key, "GNU.sparse.")
		}
	case tar.TypeDir, gnuDumpDir:
		it.Kind = platform.Directory
	case tar.TypeSymlink:
		*it = symlinkItem(it, h.Linkname)
	case tar.TypeLink:
		*it = t.hardLink(h.Linkname)
	case tar.TypeChar, tar.TypeBlock, tar.TypeFifo:
		it.Kind = platform.Special
	case tar.TypeXGlobalHeader, gnuVolumeLabel:
		m.name = ""
	case gnuContinued:
		return errors.New("it is one volume of a multi-volume archive")
	default:
		*it = refused(fmt.Sprintf("its tar type %q is not known", h.Typeflag))
	}
	return nil
}

func symlinkItem(it *restore.Item, target string) restore.Item {
	if target == "" || strings.Contains(target, "\x00") {
		return refused("it is a symlink without a usable target")
	}
	link := *it
	link.Kind, link.Link = platform.Symlink, &platform.Link{Kind: platform.Symlink, Target: target}
	return link
}

// hardLink returns the item of the earlier member that a hard link names.
func (t *tarball) hardLink(target string) restore.Item {
	if t.byName == nil { // most archives never need it
		t.byName = map[string]int{}
		for i := range t.listed {
			t.remember(i)
		}
	}
	clean, err := restore.CleanPath(target)
	i, found := t.byName[clean]
	if err != nil || !found || t.listed[i].item.Kind == platform.Directory {
		return refused("it is a hard link to " + target + ", which is no file of the archive")
	}
	if origin := &t.listed[i].item; origin.Kind == platform.Regular {
		t.listed[origin.Ref].item.Links++
	}
	return t.listed[i].item
}

func (t *tarball) remember(i int) {
	if clean, err := restore.CleanPath(t.listed[i].name); err == nil {
		t.byName[clean] = i
	}
}

// Stream implements [restore.Streamer].
func (t *tarball) Stream(ctx context.Context, want []restore.Entry, each func(int, io.Reader, error)) error {
	wanted := make(map[uint64][]int, len(want))
	for i, e := range want {
		if rules, kept := t.rules[e.Ref]; kept {
			each(i, bytes.NewReader(rules), nil)
		} else {
			wanted[e.Ref] = append(wanted[e.Ref], i)
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	in, err := openTarInput(ctx, t.file, t.size, t.decompress)
	if err != nil {
		return damaged(err)
	}
	defer in.Close()
	members := tar.NewReader(in)
	for number := uint64(0); len(wanted) > 0; number++ {
		if _, err := members.Next(); err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return damaged(err)
		}
		if names := wanted[number]; len(names) == 1 {
			each(names[0], steady{members, t.archive}, nil)
		} else if len(names) > 1 {
			if err := spool(steady{members, t.archive}, names, each); err != nil {
				return err
			}
		}
		delete(wanted, number)
	}
	return nil
}

// spool gives content that can be read once to several names.
func spool(content io.Reader, names []int, each func(int, io.Reader, error)) error {
	f, err := os.CreateTemp("", "linkscan-")
	if err != nil {
		return err
	}
	size, err := io.Copy(f, content)
	for _, i := range names {
		each(i, io.NewSectionReader(f, 0, size), err)
	}
	return errors.Join(f.Close(), os.Remove(f.Name()))
}
