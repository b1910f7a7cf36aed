package store

import "sync"

// A journal holds the entries that are newer than the index, in the order in which they were added.
// The zero journal is empty.
type journal struct {
	// lines is the file up to the end of its last whole entry.
	lines []byte
	// parse works once, and only when it is needed: most who open a store want only its log.
	parse func() locations
}

func newJournal(data []byte) journal {
	lines := data[:len(data)-len(data)%entrySize]
	return journal{lines, sync.OnceValue(func() locations { return parseJournal(lines) })}
}

func parseJournal(lines []byte) locations {
	all := make(locations, len(lines)/entrySize)
	for ; len(lines) > 0; lines = lines[entrySize:] {
		e := parseEntry(lines)
		all[e.digest] = e.location
	}
	return all
}

func (j *journal) count() int { return len(j.lines) / entrySize }

// locations returns the newest entry of each object. The caller must not change them.
func (j *journal) locations() locations {
	if len(j.lines) == 0 {
		return nil
	}
	return j.parse()
}
