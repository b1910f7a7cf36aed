package store

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/linkscan/linkscan/restore/report"
)

const logFile = "log"

// A log is a history's records, as they were when it was opened or last written. Saves and
// restores want only its end, so it is read backwards, as far as needed. The zero log is empty.
type log struct {
	disk disk
	// read holds the records that have been read, newest first, placeholders too.
	read []*Record
	// unread is how many bytes at the start have not been read, and end is where the last
	// whole line ends.
	unread, end int64
	// damagedAtEnd counts the damaged lines after the last good one.
	damagedAtEnd int
	// unwritten, if set, is a placeholder for records that are missing from the end.
	unwritten *Record
}

func openLog(history disk) (*log, error) {
	// The head is written after the log, so it is read before it.
	lastID := readHead(history).LastID
	l := &log{disk: history}
	info, err := os.Stat(history.path(logFile))
	if err == nil {
		l.unread = info.Size()
		l.end = info.Size()
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for len(l.read) == 0 && l.unread > 0 {
		if err := l.readMore(); err != nil {
			return nil, err
		}
	}
	lastID = max(lastID, l.lastID()+report.CheckpointID(l.damagedAtEnd))
	if lastID > l.lastID() {
		l.unwritten = placeholder(lastID, true)
		l.read = slices.Insert(l.read, 0, l.unwritten)
	}
	return l, nil
}

func (l *log) lastID() report.CheckpointID {
	if len(l.read) == 0 {
		return 0
	}
	return l.read[0].ID
}

// readMore reads the last lines that are still unread.
func (l *log) readMore() error {
	file, err := os.Open(l.disk.path(logFile))
	if err != nil {
		return err
	}
	defer file.Close()
	// Reading as much again as has been read keeps the whole cost linear.
	for size := max(1<<10, l.end-l.unread); ; size *= 4 {
		from := max(0, l.unread-size)
		data := make([]byte, l.unread-from)
		if _, err := file.ReadAt(data, from); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		data = data[:bytes.LastIndexByte(data, '\n')+1] // an unfinished last line is no damage
		start := 0
		if from > 0 {
			start = bytes.IndexByte(data, '\n') + 1
			if start == len(data) {
				continue
			}
		}
		if l.unread == l.end {
			l.end = from + int64(len(data))
		}
		lines := slices.Collect(bytes.Lines(data[start:]))
		for _, line := range slices.Backward(lines) {
			l.addOlder(parseLine(line))
		}
		l.unread = from + int64(start)
		return nil
	}
}

// addOlder takes the line before those that were read. It is nil if it is damaged.
func (l *log) addOlder(r *Record) {
	if len(l.read) == 0 {
		if r == nil {
			l.damagedAtEnd++
		} else {
			l.read = append(l.read, r)
		}
		return
	}
	next := l.read[len(l.read)-1]
	switch {
	case r == nil && !next.lost:
		l.read = append(l.read, placeholder(next.ID, true))
	case r != nil && r.ID != next.ID: // a later line with the same id replaces it
		l.read = append(l.read, r)
	}
}

// records yields the records, newest first, placeholders too.
func (l *log) records(yield func(*Record, error) bool) {
	for i := 0; ; i++ {
		for i == len(l.read) {
			if l.unread == 0 {
				return
			}
			if err := l.readMore(); err != nil {
				yield(nil, err)
				return
			}
		}
		if !yield(l.read[i], nil) {
			return
		}
	}
}

func (l *log) list() ([]*Record, error) {
	var all []*Record
	for r, err := range l.records {
		if err != nil {
			return nil, err
		}
		if !r.dropped {
			all = append(all, r)
		}
	}
	return all, nil
}

// endWith hides the records that came after the last one of a folder.
func (l *log) endWith(folder folderID) error {
	all, err := l.list()
	lastID := l.lastID()
	for len(all) > 0 && all[0].folder != folder {
		lastID = all[0].ID - 1
		all = all[1:]
	}
	if len(all) > 0 && all[0].ID < lastID { // the folder may have dropped its last ones
		all = slices.Insert(all, 0, placeholder(lastID, false))
	}
	*l = log{read: all}
	return err
}

// isDamaged reports whether any record among those that were read is lost.
func (l *log) isDamaged() bool {
	return slices.ContainsFunc(l.read, func(r *Record) bool { return r.lost })
}

// add gives a new record its id and time, and durably appends it.
func (l *log) add(r *Record) error {
	r.ID = l.lastID() + 1
	if r.Kind == report.Prompt {
		r.Turn = r.ID
	}
	r.Time = time.Now()
	r.Message = clipMessage(r.Message)
	if err := l.append(r); err != nil {
		return err
	}
	l.read = slices.Insert(l.read, 0, r)
	return nil
}

// amend replaces the newest record with one of the same id.
func (l *log) amend(r *Record) error {
	if r.ID != l.lastID() {
		return errors.New("only the newest record can be changed")
	}
	if err := l.append(r); err != nil {
		return err
	}
	l.read[0] = r
	return nil
}

func (l *log) append(r *Record) error {
	var lines []byte
	if l.unwritten != nil {
		lines = l.unwritten.appendLine(lines)
	}
	lines = r.appendLine(lines)
	if err := l.disk.appendAt(logFile, l.end, lines, flushFully); err != nil {
		return writingError(err)
	}
	l.end += int64(len(lines))
	l.unwritten = nil
	return nil
}

// rewrite makes the log hold just these records, which are newest first.
func (l *log) rewrite(kept []*Record) error {
	if last := l.lastID(); last > 0 && (len(kept) == 0 || kept[0].ID != last) {
		kept = slices.Concat([]*Record{placeholder(last, false)}, kept)
	}
	var lines []byte
	for _, r := range slices.Backward(kept) {
		lines = r.appendLine(lines)
	}
	if err := l.disk.replace(logFile, lines); err != nil {
		return err
	}
	*l = log{disk: l.disk, read: kept, end: int64(len(lines))}
	return nil
}
