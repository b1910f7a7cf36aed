package store

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/linkscan/linkscan/restore/internal/temp"
	"github.com/linkscan/linkscan/restore/report"
	"github.com/linkscan/linkscan/restore/tree"
)

// pendingFile exists while a restore may have temporary files in the tree.
const pendingFile = "pending"

// UndoLabel is what the log says of an undo point.
type UndoLabel struct {
	Message string
	// Turn and Undoes are those of [report.Checkpoint].
	Turn, Undoes report.CheckpointID
	// PreservedTimes and Reverts are those of [Record].
	PreservedTimes bool
	Reverts        report.CheckpointID
}

// BeginUndo durably records an undo point: the paths that a restore is about to change, as
// they are and as they will be. A [FileSaver] has stored the files of before. The restore's
// temporary files have the token in their names, and count as pending until [Store.EndUndo].
func (s *Store) BeginUndo(ctx context.Context, label UndoLabel, token temp.Token, before, after *tree.Memory) (*Record, error) {
	if err := s.need(Write); err != nil {
		return nil, err
	}
	r := &Record{
		Checkpoint:     report.Checkpoint{Kind: report.Undo, Message: label.Message, Turn: label.Turn, Undoes: label.Undoes},
		PreservedTimes: label.PreservedTimes,
		Reverts:        label.Reverts,
		folder:         identifyOn(s.system, s.root),
	}
	if err := s.noteFolder(r.folder); err != nil {
		s.Abandon()
		return nil, writingError(err)
	}
	if err := s.putUndoTrees(ctx, r, before, after); err != nil {
		return nil, err
	}
	pending := string(token) + " " + hex.EncodeToString(r.top[:])
	if err := s.history.appendAt(pendingFile, 0, []byte(pending), flushInOrder); err != nil {
		return nil, writingError(err)
	}
	if err := s.log.add(r); err != nil {
		return nil, err
	}
	h := readHead(s.history)
	h.LastID = r.ID
	_ = h.write(s.history) // the undo point stands without it
	return r, nil
}

// AmendUndo gives the newest undo point other trees, because its restore changed less than
// was planned. Nil trees drop it.
func (s *Store) AmendUndo(ctx context.Context, r *Record, before, after *tree.Memory) error {
	if err := s.need(Write); err != nil {
		return err
	}
	if before == nil && after == nil {
		return s.log.amend(placeholder(r.ID, false))
	}
	amended := *r
	amended.Turn = 0 // a revert that stopped short has not taken its whole turn out
	if err := s.putUndoTrees(ctx, &amended, before, after); err != nil {
		return err
	}
	if err := s.log.amend(&amended); err != nil {
		return err
	}
	*r = amended
	return nil
}

// EndUndo says that the restore has left no temporary files.
func (s *Store) EndUndo() error {
	if err := s.need(Write); err != nil {
		return err
	}
	return s.history.remove(pendingFile)
}

// Abandon gives back the space of the files that were saved for an undo point that is not
// to be.
func (s *Store) Abandon() { s.pool.abandon() }

// Pending returns the token and the trees of a restore that did not end. If the trees are
// damaged, they are empty.
func (s *Store) Pending() (token temp.Token, before, after tree.Tree, ok bool) {
	token, top, ok := readPending(s.history)
	if !ok {
		return "", nil, nil, false
	}
	before, after, err := s.undoTrees(top)
	if err != nil {
		empty, _ := new(tree.Builder).Finish(nil)
		return token, empty, empty, true
	}
	return token, before, after, true
}

func readPending(history disk) (token temp.Token, top tree.Digest, ok bool) {
	data, err := history.read(pendingFile)
	if errors.Is(err, fs.ErrNotExist) {
		return "", top, false
	}
	name, digest, _ := strings.Cut(string(data), " ")
	decoded, _ := hex.DecodeString(digest) // a wrong digest leads to no trees
	copy(top[:], decoded)
	return temp.Token(name), top, true
}

// UndoTrees returns the paths that an undo point's restore changed, as they were before it
// and as it left them. Only the files of before can be opened.
func (s *Store) UndoTrees(r *Record) (before, after tree.Tree, err error) {
	if r.isWhole() {
		return nil, nil, fmt.Errorf("checkpoint %s is not an undo point", r.ID)
	}
	before, after, err = s.undoTrees(r.top)
	if err != nil {
		return nil, nil, fmt.Errorf("undo point %s: %w", r.ID, err)
	}
	return before, after, nil
}
