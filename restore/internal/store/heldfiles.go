package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/linkscan/linkscan/restore/report"
)

// Package held writes the held files of a history's turns, each named by its turn's id, a dot and
// an ending. This file keeps them with the history: they are copied and deleted when it is.

// HeldDir is the folder in the home that has a folder of held files for each history.
const HeldDir = "held"

// A Name stands for a project's history, and stays the same when the project is moved. The zero
// Name is that of a project without one.
type Name struct {
	address string
	// lastID, if set, says that the history is another folder's after this id.
	lastID report.CheckpointID
}

// HistoryName returns the name of the history of the project at root.
func HistoryName(homeDir, root string) Name {
	h := newHome(Options{Home: homeDir})
	p, err := h.find(root)
	if err != nil || !p.exists() {
		return Name{}
	}
	if p.formerFolder == "" {
		return Name{address: p.address()}
	}
	records, err := h.formerLog(p)
	if err != nil || records.lastID() == 0 {
		return Name{}
	}
	return Name{p.address(), records.lastID()}
}

// HeldDir returns the folder of the history's held files.
func (n Name) HeldDir(homeDir string) string {
	return filepath.Join(homeDir, HeldDir, hashName(n.address))
}

// IsShared reports whether the history is another folder's by now. The project gets its own when
// its store is first written to or pruned.
func (n Name) IsShared() bool { return n.lastID != 0 }

// Includes reports whether an id in the history is one of the project's.
func (n Name) Includes(id report.CheckpointID) bool { return !n.IsShared() || id <= n.lastID }

func (h *home) held(p place) disk { return h.at(Name{address: p.address()}.HeldDir(h.dir)) }

// copyHeld copies the files of the turns up to lastID.
func copyHeld(from, to disk, lastID report.CheckpointID) error {
	names, err := from.names()
	if err != nil {
		return err
	}
	for _, name := range names {
		digits, _, _ := strings.Cut(name, ".")
		turn, err := strconv.ParseUint(digits, 10, 64)
		if err != nil || report.CheckpointID(turn) > lastID || strings.HasSuffix(name, temporaryEnding) {
			continue
		}
		if err := copyWithTime(from, to, name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// copyWithTime keeps the file's time, by which it expires.
func copyWithTime(from, to disk, name string) error {
	info, err := os.Stat(from.path(name))
	if err != nil {
		return err
	}
	if err := to.create(); err != nil {
		return err
	}
	if err := copyFile(from, to, name); err != nil {
		return err
	}
	return os.Chtimes(to.path(name), time.Time{}, info.ModTime())
}
