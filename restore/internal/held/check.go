package held

import (
	"cmp"
	"crypto/cipher"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/linkscan/linkscan/restore/internal/diff"
	"github.com/linkscan/linkscan/restore/report"
	"github.com/linkscan/linkscan/restore/tree"
)

// Blame says whether a turn may have made a change that has just been seen. If it is not
// sure to have, doubt says why. after is nil for a path that is gone.
type Blame func(path string, before, after *tree.Node) (blamed bool, doubt string)

// Check compares a turn's open set with the disk. Of each file that the turn has changed,
// the earlier copy is kept; Check returns those that are kept for the first time. Every
// changed file is then held afresh. since is the last checkpoint before the changes.
func (c *Copies) Check(turn, since report.CheckpointID, live tree.Reader, blame Blame) ([]File, error) {
	k := checker{Copies: c, turn: turn, since: since, live: live, blame: blame}
	if err := readList(c.path(turn, openList), &k.open); err != nil {
		return nil, ignoreAbsence(err)
	}
	var err error
	for i := range k.open.Files {
		f := &k.open.Files[i]
		now, failed := describe(live, f.Node.Name)
		now = c.withoutInside(now)
		if failed == nil && !isUnchanged(&f.Node, &now) {
			if failed := k.update(f, now); failed != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", f.Node.Name, failed))
			}
		}
	}
	// The kept set is written first, so that a crash in between loses no copy.
	if k.kept != nil {
		if failed := c.writeKept(turn, k.kept); failed != nil {
			return nil, errors.Join(err, failed)
		}
	}
	// Copies without their key are of no use. The turn's next call holds the files afresh.
	if _, failed := os.Lstat(k.open.KeyFile); errors.Is(failed, fs.ErrNotExist) {
		return k.newlyKept, errors.Join(err, c.End(turn))
	}
	if k.changed {
		err = errors.Join(err, writeList(c.path(turn, openList), &k.open, false))
	}
	return k.newlyKept, err
}

func isUnchanged(was, now *Node) bool {
	if !was.Exists() || !now.Exists() {
		return was.Exists() == now.Exists()
	}
	sameWay := was.Kind == now.Kind && (!was.IsLink() || diff.SameLink(was.Link, now.Link))
	return sameWay && was.file() != nil && now.file() != nil && was.file().Stamps(&now.file().Info)
}

// same compares two states of a path by all that was captured.
func same(a, b *Node) bool {
	return diff.Between(&a.Node, &b.Node) == 0 && a.file().IsFile() == b.file().IsFile() &&
		(!a.file().IsFile() || a.file().Digest == b.file().Digest)
}

// A checker makes one [Copies.Check].
type checker struct {
	*Copies
	turn, since report.CheckpointID
	live        tree.Reader
	blame       Blame

	open    openSet
	changed bool
	// sealer and kept are nil until they are needed.
	sealer    cipher.AEAD
	kept      *keptSet
	newlyKept []File
}

// update handles a file whose stamp no longer holds.
func (k *checker) update(f *openFile, now Node) (err error) {
	// What cannot be read, or is no small file any more, is left without a digest.
	content, unreadable := capture(k.live, &now, k.rules.MaxFileSize)
	if same(&f.Node, &now) {
		k.changed = k.changed || now.file().IsFile() && now.file().Ctime != 0
		f.Node = now
		return nil
	}
	if k.sealer == nil {
		k.sealer, err = k.open.sealer()
	}
	var after *tree.Node
	if now.Exists() {
		after = &now.Node
	}
	blamed, doubt := k.blame(f.Node.Name, &f.Node.Node, after)
	switch {
	case err != nil && blamed:
		return fmt.Errorf("it was changed, and the key to its copy is gone: %w", err)
	case err != nil:
		return nil //nolint:nilerr // nothing was lost
	case blamed:
		if err := k.keep(f, &now, doubt); err != nil {
			return err
		}
	}
	k.changed = true
	*f = openFile{Node: now}
	if unreadable == nil {
		sealed := k.sealer.Seal(nil, nil, content, nil)
		f.Span.Length = int64(len(sealed))
		f.Span.Offset, err = write(k.path(k.turn, openContent), os.O_APPEND, sealed, false)
	}
	return err
}

// keep records that the turn has changed a file from f to now.
func (k *checker) keep(f *openFile, now *Node, doubt string) error {
	if k.kept == nil {
		set, err := k.readKept(k.turn)
		if err != nil {
			return err
		}
		k.kept = set
	}
	hasCopy := f.Span.Length > 0
	earlier := k.kept.newest(f.Node.Name)
	if earlier != nil {
		// It is as the turn left it, or has been brought back.
		isKnown := same(&earlier.After, &f.Node) || same(&earlier.Before, &f.Node)
		if !isKnown {
			doubt = "someone else changed it in between, and held files are not merged"
		}
		earlier.Doubt = cmp.Or(doubt, earlier.Doubt)
		if isKnown || !hasCopy {
			earlier.After = *now
			return nil
		}
	}
	if !hasCopy {
		return nil
	}
	sealed, err := f.Span.read(k.path(k.turn, openContent))
	if err != nil {
		return err
	}
	content, err := k.sealer.Open(nil, nil, sealed, nil)
	if err != nil {
		return err
	}
	file := File{Turn: k.turn, Intact: k.since, Before: f.Node, After: *now, Doubt: doubt, Again: earlier != nil, content: content}
	k.kept.Files = append(k.kept.Files, file)
	k.newlyKept = append(k.newlyKept, file)
	return nil
}
