package checkpoint

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/linkscan/linkscan/restore"
)

// ID numbers a project's checkpoints, from 1.
type ID uint64

func (id ID) String() string { return strconv.FormatUint(uint64(id), 10) }

// Kind says why a checkpoint was taken.
type Kind string

// The kinds. Only Manual ones are exempt from retention.
const (
	Manual Kind = "manual"
	Prompt Kind = "prompt" // before an agent's prompt
	Tool   Kind = "tool"   // before an agent's shell command
	Undo   Kind = "undo"   // before a restore, of the paths that it changed
)

// Checkpoint describes one saved state.
type Checkpoint struct {
	ID      ID
	Time    time.Time
	Kind    Kind
	Message string
	// Files counts the files and links in it.
	Files int
	// Branch and Commit are git's at the time.
	Branch, Commit string

	// top is the root's folder object, or the undo point.
	top      restore.Digest
	coverage Coverage
	dropped  bool
}

// maxMessage bounds a message, so that a pasted prompt does not swell the log.
const maxMessage = 2000

const logFile = "log"

// A record is a checkpoint as it stands in the log.
type record struct {
	ID      ID       `json:"id"`
	Time    int64    `json:"time,omitempty"`
	Kind    Kind     `json:"kind,omitempty"`
	Message string   `json:"message,omitempty"`
	Files   int      `json:"files,omitempty"`
	Branch  string   `json:"branch,omitempty"`
	Commit  string   `json:"commit,omitempty"`
	Top     string   `json:"top,omitempty"`
	All     bool     `json:"all,omitempty"`
	Include []string `json:"include,omitempty"`
	Exclude []string `json:"exclude,omitempty"`
	Dropped bool     `json:"dropped,omitempty"`
}

func (c *Checkpoint) appendLine(b []byte) ([]byte, error) {
	r := record{ID: c.ID, Dropped: true}
	if !c.dropped {
		r = record{
			c.ID, c.Time.UnixNano(), c.Kind, c.Message, c.Files, c.Branch, c.Commit,
			hex.EncodeToString(c.top[:]), c.coverage.All, c.coverage.Include, c.coverage.Exclude, false,
		}
	}
	text, err := json.Marshal(r)
	return fmt.Appendf(b, "%08x %s\n", checksum(text), text), err
}

func parseLine(line []byte) (c Checkpoint, ok bool) {
	sum, text, _ := bytes.Cut(bytes.TrimSuffix(line, []byte("\n")), []byte(" "))
	var r record
	if string(sum) != fmt.Sprintf("%08x", checksum(text)) || json.Unmarshal(text, &r) != nil {
		return c, false
	}
	top, err := hex.DecodeString(r.Top)
	c = Checkpoint{
		ID: r.ID, Time: time.Unix(0, r.Time), Kind: r.Kind, Message: r.Message, Files: r.Files, Branch: r.Branch, Commit: r.Commit,
		coverage: Coverage{r.All, r.Include, r.Exclude}, dropped: r.Dropped,
	}
	return c, r.Dropped || err == nil && copy(c.top[:], top) == digestSize
}

// A history is the log as it was when the store was opened, or was last written.
// Saves and restores want only its end, so it is read backwards, as far as needed.
type history struct {
	// newest holds the records that have been read, newest first, dropped ones too.
	newest []Checkpoint
	// unread is how many bytes at the start have not been, and end is where the
	// last whole line ends.
	unread, end int64
	// damaged counts the lines that failed their check, and lostIDs those of them
	// that come after the last good one.
	damaged, lostIDs int
}

// readMore reads the log's last unread lines.
func (h *history) readMore(log io.ReaderAt) error {
	for size := int64(4 << 10); ; size *= 4 {
		from := max(0, h.unread-max(size, h.end-h.unread))
		data := make([]byte, h.unread-from)
		if _, err := log.ReadAt(data, from); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		data = data[:bytes.LastIndexByte(data, '\n')+1]
		first := 0
		if from > 0 {
			if first = bytes.IndexByte(data, '\n') + 1; first == len(data) {
				continue
			}
		}
		if h.unread == h.end {
			h.end = from + int64(len(data))
		}
		for _, line := range slices.Backward(slices.Collect(bytes.Lines(data[first:]))) {
			h.add(parseLine(line))
		}
		h.unread = from + int64(first)
		return nil
	}
}

// add takes the record before those that were read. It counts only if no later
// one has its id.
func (h *history) add(c Checkpoint, ok bool) {
	switch last := len(h.newest) - 1; {
	case !ok && last < 0:
		h.damaged, h.lostIDs = h.damaged+1, h.lostIDs+1
	case !ok:
		h.damaged++
	case last < 0 || h.newest[last].ID != c.ID:
		h.newest = append(h.newest, c)
	}
}

// search returns the newest record that is wanted, or nil.
func (s *Store) search(wanted func(*Checkpoint) bool) (*Checkpoint, error) {
	for i := 0; ; i++ {
		for i == len(s.history.newest) {
			if s.history.unread == 0 {
				return nil, nil
			}
			log, err := os.Open(s.path(logFile))
			if err != nil {
				return nil, err
			}
			if err := errors.Join(s.history.readMore(log), log.Close()); err != nil {
				return nil, err
			}
		}
		if c := s.history.newest[i]; wanted(&c) {
			return &c, nil
		}
	}
}

// openLog fixes how much of the log this store sees. It comes before the objects
// are listed, so that a reader has all that its checkpoints need.
func (s *Store) openLog() error {
	info, err := os.Stat(s.path(logFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	s.history = history{unread: info.Size(), end: info.Size()}
	_, err = s.search(func(*Checkpoint) bool { return true })
	return err
}

// List returns all checkpoints, newest first.
func (s *Store) List() (all []Checkpoint, err error) {
	_, err = s.search(func(c *Checkpoint) bool {
		if !c.dropped {
			all = append(all, *c)
		}
		return false
	})
	return all, err
}

// Newest returns the newest checkpoint of one of the kinds, or nil.
func (s *Store) Newest(kinds ...Kind) (*Checkpoint, error) {
	return s.search(func(c *Checkpoint) bool { return !c.dropped && slices.Contains(kinds, c.Kind) })
}

// Get returns the checkpoint with an id, or nil.
func (s *Store) Get(id ID) (*Checkpoint, error) {
	c, err := s.search(func(c *Checkpoint) bool { return c.ID <= id })
	if c == nil || c.ID != id || c.dropped {
		return nil, err
	}
	return c, nil
}

// record appends c to the log. If it has no id, it gets the next.
func (s *Store) record(c *Checkpoint) error {
	h := &s.history
	if c.ID == 0 {
		if c.ID = ID(h.lostIDs) + 1; len(h.newest) > 0 {
			c.ID += h.newest[0].ID
		}
		c.Time, c.Kind = time.Now(), cmp.Or(c.Kind, Manual)
		c.Message = strings.ToValidUTF8(c.Message[:min(len(c.Message), maxMessage)], "\ufffd")
	}
	line, err := c.appendLine(nil)
	if err == nil {
		err = s.appendAt(logFile, h.end, line)
	}
	if err != nil {
		return fmt.Errorf("writing to the store: %w", err)
	}
	if len(h.newest) > 0 && h.newest[0].ID == c.ID {
		h.newest = h.newest[1:]
	}
	h.newest, h.end, h.lostIDs = slices.Insert(h.newest, 0, *c), h.end+int64(len(line)), 0
	return nil
}
