package store

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/linkscan/linkscan/restore/report"
	"github.com/linkscan/linkscan/restore/tree"
)

// Record is a checkpoint or an undo point in the log.
type Record struct {
	report.Checkpoint
	// Calls is the tool calls that ended here. The store keeps it, and does not read it.
	Calls json.RawMessage
	// PreservedTimes says that an undo point's restore set times, which its undo sets back.
	PreservedTimes bool
	// Reverts is the turn that an undo point's restore took out, in whole or in part. Turn is set
	// only for the whole.
	Reverts report.CheckpointID

	// top is the root's folder object. For an undo point it is the object of both trees.
	top      tree.Digest
	coverage coverage
	folder   folderID
	// dropped marks a line that only keeps its id from being used again, and lost says that
	// damage took the checkpoint.
	dropped, lost bool
}

// coverage is how a save was told to depart from git's ignore rules.
type coverage struct {
	all              bool
	include, exclude []string
}

// isWhole reports whether the record is of the whole tree.
func (r *Record) isWhole() bool { return r.Kind != report.Undo }

// ErrNoCheckpoint says that a store has no such checkpoint.
var ErrNoCheckpoint = errors.New("there is no such checkpoint")

// ErrNewestLost says that a search met damage in the log. It is [ErrNoCheckpoint] too: an older
// checkpoint must not pass for the newest.
var ErrNewestLost error = newestLostError{}

type newestLostError struct{}

func (newestLostError) Unwrap() error { return ErrNoCheckpoint }

func (newestLostError) Error() string {
	return "the store's log is damaged, so the newest checkpoint may be lost; name one by its id"
}

// List returns all checkpoints and undo points, newest first.
func (s *Store) List() ([]*Record, error) { return s.log.list() }

// LastID returns the highest id that has been given out. Its record may have been dropped.
func (s *Store) LastID() report.CheckpointID { return s.log.lastID() }

// Newest returns the newest record of one of the kinds, or of any if none is given.
func (s *Store) Newest(kinds ...report.CheckpointKind) (*Record, error) {
	return s.Search(func(r *Record) bool { return len(kinds) == 0 || slices.Contains(kinds, r.Kind) })
}

// Search returns the newest record that is wanted. It reads no more of the log than
// it must.
func (s *Store) Search(wanted func(*Record) bool) (*Record, error) {
	for r, err := range s.log.records {
		switch {
		case err != nil:
			return nil, err
		case r.lost:
			return nil, ErrNewestLost
		case !r.dropped && wanted(r):
			return r, nil
		}
	}
	return nil, ErrNoCheckpoint
}

// Get returns the record with an id.
func (s *Store) Get(id report.CheckpointID) (*Record, error) {
	for r, err := range s.log.records {
		switch {
		case err != nil:
			return nil, err
		case r.ID < id:
			return nil, ErrNoCheckpoint
		case r.ID == id && !r.dropped:
			return r, nil
		}
	}
	return nil, ErrNoCheckpoint
}

// clipMessage keeps a pasted prompt from swelling the log.
func clipMessage(message string) string {
	const longest = 2000
	return strings.ToValidUTF8(message[:min(len(message), longest)], "\ufffd")
}

// A line is a record as it stands in the log.
type line struct {
	ID         report.CheckpointID   `json:"id"`
	Time       int64                 `json:"time,omitempty"`
	Kind       report.CheckpointKind `json:"kind,omitempty"`
	Message    string                `json:"message,omitempty"`
	Files      int                   `json:"files,omitempty"`
	Incomplete bool                  `json:"incomplete,omitempty"`
	Branch     string                `json:"branch,omitempty"`
	Commit     string                `json:"commit,omitempty"`
	Session    string                `json:"session,omitempty"`
	Turn       report.CheckpointID   `json:"turn,omitempty"`
	Undoes     report.CheckpointID   `json:"undoes,omitempty"`
	Reverts    report.CheckpointID   `json:"reverts,omitempty"`
	Calls      json.RawMessage       `json:"calls,omitempty"`
	Times      bool                  `json:"times,omitempty"`
	Top        string                `json:"top,omitempty"`
	Folder     folderID              `json:"folder,omitempty"`
	All        bool                  `json:"all,omitempty"`
	Include    []string              `json:"include,omitempty"`
	Exclude    []string              `json:"exclude,omitempty"`
	Dropped    bool                  `json:"dropped,omitempty"`
	Lost       bool                  `json:"lost,omitempty"`
}

func (r *Record) line() line {
	if r.dropped {
		return line{ID: r.ID, Dropped: true, Lost: r.lost}
	}
	return line{
		ID:         r.ID,
		Time:       r.Time.UnixNano(),
		Kind:       r.Kind,
		Message:    r.Message,
		Files:      r.Files,
		Incomplete: r.Incomplete,
		Branch:     r.Branch,
		Commit:     r.Commit,
		Session:    r.Session,
		Turn:       r.Turn,
		Undoes:     r.Undoes,
		Reverts:    r.Reverts,
		Calls:      r.Calls,
		Times:      r.PreservedTimes,
		Top:        hex.EncodeToString(r.top[:]),
		Folder:     r.folder,
		All:        r.coverage.all,
		Include:    r.coverage.include,
		Exclude:    r.coverage.exclude,
	}
}

func (r *Record) appendLine(b []byte) []byte {
	text, _ := json.Marshal(r.line()) // Save has checked Calls, and the rest always encodes
	return fmt.Appendf(b, "%08x %s\n", checksum(text), text)
}

// parseLine returns nil for a line that is damaged.
func parseLine(data []byte) *Record {
	sum, text, _ := bytes.Cut(bytes.TrimSuffix(data, []byte("\n")), []byte(" "))
	var l line
	if string(sum) != fmt.Sprintf("%08x", checksum(text)) || json.Unmarshal(text, &l) != nil {
		return nil
	}
	if l.Dropped {
		return placeholder(l.ID, l.Lost)
	}
	top, err := hex.DecodeString(l.Top)
	if err != nil || len(top) != digestSize {
		return nil
	}
	if l.Kind == report.Undo && l.Reverts == 0 {
		l.Reverts = l.Turn // a line may have only that
	}
	return &Record{
		Checkpoint: report.Checkpoint{
			ID:         l.ID,
			Time:       time.Unix(0, l.Time),
			Kind:       l.Kind,
			Message:    l.Message,
			Files:      l.Files,
			Incomplete: l.Incomplete,
			Branch:     l.Branch,
			Commit:     l.Commit,
			Session:    l.Session,
			Turn:       l.Turn,
			Undoes:     l.Undoes,
		},
		Calls:          l.Calls,
		PreservedTimes: l.Times,
		Reverts:        l.Reverts,
		top:            tree.Digest(top),
		coverage:       coverage{l.All, l.Include, l.Exclude},
		folder:         l.Folder,
	}
}

// placeholder returns a record that only holds an id.
func placeholder(id report.CheckpointID, lost bool) *Record {
	return &Record{Checkpoint: report.Checkpoint{ID: id}, dropped: true, lost: lost}
}
