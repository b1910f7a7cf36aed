package restore

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"

	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/scan"
)

// A judge decides, on one goroutine, about paths where the source has no folder.
type judge struct {
	*Plan
	// findings hides the plan's: a judge adds only to its own.
	findings
	cursor *platform.Cursor
	reader Reader
	buffers
	// compared is the content that was read, in units that take about as long as a stat.
	compared int
}

func (p *Plan) newJudge(cursor *platform.Cursor) judge {
	return judge{Plan: p, cursor: cursor, reader: p.source.NewReader()}
}

// compare decides on a step, and reports whether it is one: false means that the
// path needs no change. vouched says that the source knows the content to be equal.
func (j *judge) compare(s *step, sel *selection, vouched bool) bool {
	if !j.readLink(s) {
		return true
	}
	if sameLink(j.root.Syntax, s.want.Link, s.link) {
		return j.compareBehind(s, sel)
	}
	if j.goesThrough(s, sel, s.link != nil && s.link.Kind == platform.Symlink); !s.active() {
		return true
	}
	left := s.want.Left
	s.inPlace = s.wasFile() && s.wantsFile() && s.before.Links != 1 &&
		(j.options.Links == ThroughLinks && sel.isNamed() || left != nil && left.InPlace && left.Joined == s.before.ID)
	return j.compareContent(s, vouched && s.through == "")
}

func (j *judge) compareContent(s *step, vouched bool) bool {
	_, streams := j.source.(Streamer)
	switch {
	case s.want.State == Absent && s.before == nil:
		return false
	case s.want.Kind == platform.Special && s.before != nil && s.before.Kind == platform.Special && s.want.State == Present:
		return j.conclude(s, true)
	case s.comparable() && vouched:
		return j.conclude(s, true)
	case streams && s.wantsFile() && s.want.Digest == (Digest{}) && !s.wasFolder():
		s.pending = true
		return true
	case !s.comparable():
		return j.conclude(s, false)
	}
	same, err := j.sameContent(s, func() (io.ReadCloser, error) { return j.reader.Open(s.path, s.want) })
	if s.stop(err); err != nil {
		return s.want.State != Anchor
	}
	return j.conclude(s, same)
}

// comparable reports whether only the content is left to tell a match.
func (s *step) comparable() bool {
	return s.wasFile() && s.want.Kind == platform.Regular && (s.want.State == Present || s.want.State == Anchor) &&
		(s.want.Size < 0 || s.want.Size == s.before.Size) && samePerm(s.want, s.before, s.permMask)
}

// conclude finishes the decision once it is known whether the path matches.
func (j *judge) conclude(s *step, same bool) bool {
	if same && s.want.Shared() && s.wasFile() && s.through == "" {
		j.matched = append(j.matched, s)
	}
	if s.want.State == Anchor {
		return false
	}
	if s.want.Mode == ExactMode && s.wantsFile() && same && s.want.Perm&^s.before.Perm&platform.SetID != 0 {
		j.note(s.path, Metadata, setIDDetail)
	}
	if same {
		if j.unchanged++; j.options.Links == ThroughLinks && s.wasFile() {
			j.steady = append(j.steady, s)
		}
		return false
	}
	if s.skip = j.guard(s); s.skip != nil {
		if s.link != nil {
			j.checkWayThrough(s)
		}
		return true
	}
	if s.want.Behind != nil && !j.sameBehind(s, scan.Resolve(j.root, scan.NewDisk(j.root, j.cursor), s.path, *s.want.Link)) {
		j.note(s.path, NotSaved, "the link is restored, but the file behind it has changed")
	}
	j.checkWritable(s)
	return true
}

const setIDDetail = "a restore never gives a file setuid or setgid"

// checkWritable stops a step that is sure to fail.
func (j *judge) checkWritable(s *step) {
	switch _, streams := j.source.(Streamer); {
	case s.wasFolder() && (s.through != "" || s.want.State == Absent && s.want.Kind != platform.Directory):
		s.skip = &Skip{Reason: NotRegular, Detail: "it is a folder"}
	case s.wantsFile() && !streams:
		if err := j.reader.Check(s.path, s.want); err != nil {
			s.skip = unavailable(err)
		}
	}
	if s.active() {
		s.err = s.denied.err()
	}
	j.checkReadable(s)
}

// checkWayThrough withdraws the offer to write through links that lead to no file, and
// to no place for one.
func (j *judge) checkWayThrough(s *step) {
	if s.skip.Remedies&ByWritingThrough == 0 {
		return
	}
	end := j.resolve(s.path).Resolved
	_, _, err := j.cursor.Parent(end)
	if info, _ := j.cursor.Lstat(end); end == "" || err != nil || info.Kind > platform.Regular {
		s.skip.Remedies &^= ByWritingThrough
	}
}

// checkReadable stops a step whose present content could not be saved for undo.
func (j *judge) checkReadable(s *step) {
	if s.active() && s.wasFile() {
		f, _, err := j.cursor.Open(s.at())
		if err == nil {
			err = f.Close()
		}
		s.stop(err)
	}
}

// readLink reads the link that is in a step's way, if there is one, and reports
// whether the step can go on.
func (j *judge) readLink(s *step) bool {
	if s.before == nil || !s.before.Kind.IsLink() {
		return true
	}
	d, name, err := j.cursor.Parent(s.at())
	if err == nil {
		s.link = new(platform.Link)
		*s.link, err = d.Readlink(name)
	}
	s.stop(err)
	return err == nil
}

// goesThrough points a step at the file behind the links in its path, if the user
// asked that for this very file. It may stop the step instead.
func (j *judge) goesThrough(s *step, sel *selection, linked bool) bool {
	if !linked || j.options.Links != ThroughLinks || !sel.isNamed() || !s.wantsFile() || !j.admits(s.path) {
		return false
	}
	end := j.resolve(s.path)
	s.through, _ = j.root.Rel(end.Resolved)
	d, name, err := j.cursor.Parent(s.through)
	var live platform.Info
	if err == nil && end.Resolved != "" {
		s.permMask, s.denied = d.Traits().PermMask, denialOf(d)
		if live, err = d.Lstat(name); errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
	}
	switch {
	case err != nil || end.Resolved == "":
		s.skip = &Skip{Action: Update, Reason: ParentLink, Detail: "the link leads to no folder that the file could be written in"}
		if s.link != nil {
			s.skip.Reason, s.skip.Target = Symlink, s.link.Target
		}
	case j.forbidden(j.cursor, end.Resolved):
		s.skip = unsafe(errProtected)
	case live.Kind == platform.Unknown:
		s.before, s.link = nil, nil
	default:
		s.before, s.link = &live, nil
		j.readLink(s)
	}
	return true
}

func (j *judge) resolve(path string) scan.Resolution {
	return scan.ResolvePath(j.root, scan.NewDisk(j.root, j.cursor), path)
}

// compareBehind looks at the outside file that a matching symlink leads to. An
// edit to it is not undone by leaving the link alone.
func (j *judge) compareBehind(s *step, sel *selection) bool {
	was := s.want.Behind
	if was == nil || j.sameBehind(s, j.resolve(s.path)) {
		return j.conclude(s, true)
	}
	saved := was.Digest != Digest{}
	if saved && j.options.Links == ThroughLinks && sel.isNamed() {
		s.want = was
		return j.compare(s, sel, false)
	}
	s.skip = linkSkip(s.link)
	if s.skip.Detail = "the file behind it has changed, and its content was not saved"; saved {
		s.skip.Detail, s.skip.Remedies = "the file behind it has changed", ByWritingThrough
	}
	return true
}

// sameBehind reports whether the file where a link ends is as it was recorded.
func (j *judge) sameBehind(s *step, end scan.Resolution) bool {
	was := s.want.Behind
	live, err := j.cursor.Lstat(end.Resolved)
	if err != nil || end.Resolved == "" {
		return false
	}
	same := live.Size == was.Size && live.Mtime == was.Mtime && live.Ctime == was.Ctime
	if behind := (&step{through: end.Resolved, want: was, before: &live, permMask: s.permMask}); !same && was.Digest != (Digest{}) && behind.comparable() {
		same, _ = j.sameContent(behind, nil) // what cannot be read counts as changed
	}
	return same
}

// judgePending streams the content that the survey could not get, and decides.
func (p *Plan) judgePending(ctx context.Context) error {
	pending := p.filter(func(s *step) bool { return s.pending })
	var judges []*judge
	err := p.contents(ctx, pending, func(cursor *platform.Cursor) contentFunc {
		j := &judge{Plan: p, cursor: cursor}
		judges = append(judges, j)
		return func(s *step, content io.Reader, err error) {
			same := false
			if err != nil {
				err = sourceError{err}
			} else if s.comparable() {
				same, err = j.sameContent(s, func() (io.ReadCloser, error) { return io.NopCloser(content), nil })
			}
			if s.stop(err); err == nil {
				s.pending = j.conclude(s, same)
			}
			s.dropped, s.pending = !s.pending, false
		}
	})
	for _, j := range judges {
		p.take(&j.findings)
	}
	p.steps = slices.DeleteFunc(p.steps, func(s *step) bool { return s.dropped })
	return err
}

func (p *Plan) filter(keep func(*step) bool) (steps []*step) {
	for _, s := range p.steps {
		if keep(s) {
			steps = append(steps, s)
		}
	}
	return steps
}
