package diff

import (
	"bytes"
	"context"
	"errors"
	"io"
	"iter"

	"github.com/linkscan/linkscan/internal/walk"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/tree"
)

// BlockSize is how much content is handled at a time. It fits a core's cache.
const BlockSize = 128 << 10

// compareContent settles the rows that the walk left unsure, and drops those that match.
func (d *Delta) compareContent(ctx context.Context) error {
	if err := d.Want.Fetch(ctx, d.files(func(c *Change) *tree.Node { return c.Want })); err != nil {
		return err
	}
	if err := d.Have.Fetch(ctx, d.files(func(c *Change) *tree.Node { return c.Have })); err != nil {
		return err
	}
	var unsure []int32
	for i := range d.Rows {
		if d.Rows[i].unsure {
			unsure = append(unsure, int32(i))
		}
	}
	if len(unsure) == 0 {
		return nil
	}
	dropped := make([]bool, len(d.Rows))
	var comparers []*comparer
	err := walk.Each(ctx, d.Root, len(unsure), func(*platform.Cursor) func(int) {
		worker := new(comparer)
		worker.start(&d.Request)
		comparers = append(comparers, worker)
		return func(n int) { dropped[unsure[n]] = !d.settle(worker, int(unsure[n])) }
	})
	for _, worker := range comparers {
		worker.close()
	}
	d.drop(dropped)
	return err
}

// files yields one side of each row whose content may be needed.
func (d *Delta) files(side func(*Change) *tree.Node) iter.Seq[*tree.Node] {
	return func(yield func(*tree.Node) bool) {
		var buffer Buffer
		for i := range d.Rows {
			if d.Rows[i].Differs == 0 && !d.Rows[i].unsure {
				continue
			}
			if n := side(d.ChangeIn(&buffer, i)); n.IsFile() && !yield(n) {
				return
			}
		}
	}
}

// drop removes the rows of files that have turned out to match.
func (d *Delta) drop(dropped []bool) {
	kept := 0
	for place := range d.Folders {
		f := &d.Folders[place]
		first := kept
		for i := f.Row; i < f.End; i++ {
			if dropped[i] {
				d.Unchanged++
				continue
			}
			d.Rows[kept] = d.Rows[i]
			kept++
		}
		f.Row = first
		f.End = kept
	}
	clear(d.Rows[kept:])
	d.Rows = d.Rows[:kept]
}

// settle compares a row's content, and reports whether the row is still needed.
func (d *Delta) settle(w *comparer, i int) bool {
	c := d.ChangeIn(&w.buffer, i)
	folder := d.Rows[i].Folder
	w.compareFiles(c)
	if !d.isReported(c, d.Folders[folder].Traits) {
		return false
	}
	d.Rows[i] = w.pack(c)
	d.Rows[i].Folder = folder
	return true
}

// A comparer reads files on one goroutine.
type comparer struct {
	packer
	have, want tree.Reader
	blocks     []byte
	buffer     Buffer
}

func (w *comparer) start(r *Request) {
	w.have = r.Have.NewReader()
	w.want = r.Want.NewReader()
}

func (w *comparer) close() {
	w.have.Close()
	w.want.Close()
}

// compareFiles adds what only content shows to a change.
func (w *comparer) compareFiles(c *Change) {
	if c.Have.Offline || c.Want.IsFile() && c.Want.Offline {
		c.Err = platform.ErrOffline
		return
	}
	if w.blocks == nil {
		w.blocks = make([]byte, 2*BlockSize)
	}
	comparesWant := needsContent(c.Have, c.Want)
	if needsBaseContent(c) || comparesWant && c.Want.Digest.Known() {
		c.Have.Digest, c.Err = DigestOf(w.have, c.At, c.Have, w.blocks)
		if c.Err != nil {
			return
		}
	}
	if c.Base.IsFile() && digestsKnown(c.Have, c.Base) && c.Have.Digest != c.Base.Digest {
		c.Diverged |= tree.Content
	}
	if !comparesWant {
		return
	}
	same, haveErr, wantErr := w.sameContent(c)
	c.Err = haveErr
	switch {
	case wantErr != nil:
		c.Want = unreadable(wantErr)
		c.Differs = 0
	case !same:
		c.Differs |= tree.Content
	}
}

// sameContent compares two files by digest if both have one, and otherwise byte by byte.
func (w *comparer) sameContent(c *Change) (same bool, haveErr, wantErr error) {
	if digestsKnown(c.Have, c.Want) {
		return c.Have.Digest == c.Want.Digest, nil, nil
	}
	have, haveErr := w.have.Open(c.At, c.Have)
	if haveErr != nil {
		return false, haveErr, nil
	}
	defer have.Close()
	want, wantErr := w.want.Open(c.Path, c.Want)
	if wantErr != nil {
		return false, nil, wantErr
	}
	defer want.Close()
	ours, theirs := w.blocks[:BlockSize], w.blocks[BlockSize:]
	haveContent, wantContent := bounded(have, c.Have), bounded(want, c.Want)
	for {
		haveSize, haveEnded, haveErr := Fill(haveContent, ours)
		wantSize, wantEnded, wantErr := Fill(wantContent, theirs)
		if haveErr != nil || wantErr != nil || !bytes.Equal(ours[:haveSize], theirs[:wantSize]) {
			return false, haveErr, wantErr
		}
		if haveEnded && wantEnded {
			return true, nil, nil
		}
	}
}

// bounded ends content at its known size, which saves the read that would find the end.
func bounded(content io.Reader, file *tree.Node) io.Reader {
	if !file.Has.Any(tree.Size) {
		return content
	}
	return io.LimitReader(content, file.Size)
}

// DigestOf reads a file, and returns its digest. buf may be nil.
func DigestOf(reader tree.Reader, path string, file *tree.Node, buf []byte) (tree.Digest, error) {
	content, err := reader.Open(path, file)
	if err != nil {
		return tree.Digest{}, err
	}
	defer content.Close()
	return tree.DigestOf(bounded(content, file), buf)
}

// Fill reads until block is full or the content ends. Unlike [io.ReadFull], it does not
// mistake content that was cut short for content that ended.
func Fill(content io.Reader, block []byte) (n int, ended bool, err error) {
	for n < len(block) && err == nil {
		var more int
		more, err = content.Read(block[n:])
		n += more
	}
	if errors.Is(err, io.EOF) && errors.Unwrap(err) == nil {
		return n, true, nil
	}
	return n, false, err
}
