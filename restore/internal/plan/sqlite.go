package plan

import (
	"io"
	"slices"
	"strings"

	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/internal/diff"
	"github.com/linkscan/linkscan/restore/report"
	"github.com/linkscan/linkscan/restore/tree"
)

// SQLite keeps a database's latest changes in a log beside it, and replays that log over
// whatever database it finds. So the two are changed together, or not at all.

const sqliteMagic = "SQLite format 3\x00"

// logEndings are what SQLite adds to a database's name for its logs.
var logEndings = []string{"-wal", "-journal"}

// databaseOf returns the name of the database that a log of this name would belong to.
func databaseOf(log string) (database string, isLog bool) {
	for _, ending := range logEndings {
		if strings.HasSuffix(log, ending) {
			return strings.TrimSuffix(log, ending), true
		}
	}
	return "", false
}

// changesContent reports whether a row writes or deletes a file, in a folder that is there already.
func (p *planner) changesContent(row int) bool {
	r := &p.Rows[row]
	isFile := r.Have == platform.Regular || r.Want == platform.Regular
	folderExists := p.Rows[p.Folders[r.Folder].Row].Have == platform.Directory
	return isFile && folderExists && p.ops[row] != Keep && r.Differs.Any(tree.Kind|tree.Content)
}

// findLogs records the logs beside a row's file that hold something, if that file is to change.
func (s *surveyor) findLogs(row int) {
	if !s.changesContent(row) {
		return
	}
	d, name, err := s.cursor.Parent(s.At(row))
	if err != nil {
		return // it fails for itself
	}
	for _, ending := range logEndings {
		// What cannot be looked up is no log that SQLite could find either.
		if _, err := d.Lstat(name + ending); err == nil && !isSpent(d, name+ending) {
			found := s.detail(row)
			found.logs = append(found.logs, name+ending)
		}
	}
}

// guardDatabases skips each database whose log would not belong to it afterwards, and then each
// log whose database stays other than the source has it.
func (p *planner) guardDatabases() {
	s := p.newSurveyor(platform.NewCursor(p.root))
	defer s.cursor.Close()
	defer s.source.Close()
	var changingLogs []int
	for row, d := range p.details {
		if !p.changesContent(row) {
			continue
		}
		if d != nil && d.logs != nil && s.isDatabase(row) {
			s.guardDatabase(row, d.logs)
		}
		if _, isLog := databaseOf(p.At(row)); isLog {
			changingLogs = append(changingLogs, row)
		}
	}
	for _, row := range changingLogs {
		s.guardLog(row)
	}
}

// isSpent reports whether a log is empty, or has had its header cleared.
func isSpent(d platform.Dir, name string) bool {
	f, _, err := d.Open(name)
	if err != nil {
		return platform.Gone(err)
	}
	defer f.Close()
	var first [1]byte
	_, _ = f.Read(first[:]) // an empty log leaves it zero
	return first[0] == 0
}

func (s *surveyor) isDatabase(row int) bool {
	c := s.Change(row)
	if c.Have.IsFile() && s.hasDatabaseAt(c.At) {
		return true
	}
	if !c.Want.IsFile() {
		return false
	}
	content, err := s.source.Open(c.Path, c.Want)
	return err == nil && startsAsDatabase(content)
}

func (s *surveyor) hasDatabaseAt(path string) bool {
	f, _, err := s.cursor.Open(path)
	return err == nil && startsAsDatabase(f)
}

// startsAsDatabase reads and closes content.
func startsAsDatabase(content io.ReadCloser) bool {
	defer content.Close()
	start := make([]byte, len(sqliteMagic))
	_, err := io.ReadFull(content, start)
	return err == nil && string(start) == sqliteMagic
}

// guardDatabase skips a database unless its logs change with it, or are the source's already.
func (s *surveyor) guardDatabase(database int, logs []string) {
	for _, log := range logs {
		switch {
		case s.siblingChanges(database, log):
		case s.siblingMatches(database, log):
			s.addCompanion(database, log)
		case s.ops[database] == Remove:
			s.skipInUse(database, "it is a SQLite database, and its log "+log+" stays")
			return
		default:
			s.skipInUse(database, "it is a SQLite database, and its log "+log+" is not the source's; open and close the database, or remove the log")
			return
		}
	}
}

// guardLog skips a log unless its database changes with it, or is the source's already.
func (s *surveyor) guardLog(log int) {
	c := s.Change(log)
	d, name, err := s.cursor.Parent(c.At)
	if err != nil {
		return // it fails for itself
	}
	deletesSpentLog := !c.Want.IsFile() && isSpent(d, name)
	database, _ := databaseOf(name)
	if s.siblingChanges(log, database) || !s.hasDatabaseAt(s.siblingAt(log, database)) {
		return
	}
	// A turn lists all that it changed. Only an undo point also records what a change left alone.
	wasLeftAlone := s.Partial && !s.OwnsBase && !c.Named && s.siblingRow(log, database) < 0
	if deletesSpentLog || wasLeftAlone || s.siblingMatches(log, database) {
		s.addCompanion(log, database)
		return
	}
	s.skipInUse(log, "it is the log of a SQLite database that stays")
}

func (p *planner) skipInUse(row int, detail string) {
	p.set(row, Verdict{Skip: &report.Skip{Reason: report.InUse, Detail: detail}})
}

// siblingRow returns the row of a name in the same folder as another row, or -1.
func (p *planner) siblingRow(row int, name string) int {
	f := &p.Folders[p.Rows[row].Folder]
	first := f.Row + 1
	i, found := slices.BinarySearchFunc(p.Rows[first:f.End], name, func(r diff.Row, name string) int { return strings.Compare(r.Name(), name) })
	if !found || p.Rows[row].Remarks().Through != "" {
		return -1
	}
	return first + i
}

// siblingAt returns the path on disk of a name in the same folder as a row.
func (p *planner) siblingAt(row int, name string) string {
	dir, _ := p.root.Syntax.Split(p.At(row))
	return platform.Join(dir, name)
}

// siblingChanges reports whether the plan changes a name in the same folder as a row.
func (p *planner) siblingChanges(row int, name string) bool {
	sibling := p.siblingRow(row, name)
	return sibling >= 0 && p.ops[sibling] != Keep
}

// siblingMatches reports whether a name in the same folder as a row has the source's content.
func (s *surveyor) siblingMatches(row int, name string) bool {
	if sibling := s.siblingRow(row, name); sibling >= 0 {
		r := &s.Rows[sibling]
		wasCompared := r.Gap == tree.NoGap && r.Remarks().Err == nil
		return wasCompared && !r.Differs.Any(tree.Kind|tree.Content)
	}
	f := &s.Folders[s.Rows[row].Folder]
	recorded, _ := tree.Find(s.Want, s.root.Syntax, *f.Traits, platform.Join(f.Path, name))
	if s.OwnsBase {
		return recorded != nil && hasContentOf(s.cursor, s.siblingAt(row, name), recorded)
	}
	// A name without a row matches, unless it was never compared.
	wasCompared := s.Select.Whole() || !s.Rows[row].Remarks().Named
	return wasCompared && recorded.IsFile()
}

func (p *planner) addCompanion(row int, name string) {
	p.Companions = append(p.Companions, Companion{At: p.siblingAt(row, name), Row: row})
}
