package turns

import (
	"context"
	"maps"
	"slices"

	"github.com/linkscan/linkscan/internal/ignore"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/internal/diff"
	"github.com/linkscan/linkscan/restore/internal/plan"
	"github.com/linkscan/linkscan/restore/internal/source"
	"github.com/linkscan/linkscan/restore/report"
	"github.com/linkscan/linkscan/restore/tree"
)

// Revert plans to take a turn's changes out. It gives the request a Base, and its Source a tree.
// start is the turn's checkpoint.
//
// The plan is a restore of the paths as the turn found them, with the paths as it left them
// for a base. If some have changed since, it is made a second time: with merged content for
// those, and with what was just seen of them as their base. So the planner guards a revert
// like any restore, and skips whatever changes meanwhile.
func Revert(ctx context.Context, request *plan.Request, start tree.Tree, changes []*Change) (*plan.Plan, error) {
	r := &reverter{request: request, start: start, changes: map[string]*Change{}, remarks: *request.Source}
	first := newEnds()
	for _, c := range changes {
		if c.IsUnsaved() {
			r.addUnsaved(c)
			continue
		}
		if c.Before().IsFolder() && hasGap(c.After().Node) && r.isSelected(c.Path) {
			uncovered, _ := c.Uncovered() // what the turn then did in the folder is not known
			r.remarks.Uncovered = append(r.remarks.Uncovered, uncovered)
		}
		r.changes[c.Path] = c
		want := c.Before()
		if c.hasSteps() {
			// Its ends do not tell what to do. A gap gets it a row, whatever is there.
			want.Node = &tree.Node{Gap: tree.Conflict}
		}
		first.add(c.Path, want, c.After())
	}
	r.findTwins()
	request.OnlyFromBase = true
	request.Delete = false
	planned, err := r.plan(ctx, first)
	if err != nil {
		return nil, err
	}
	second, isNeeded := r.reconcile(planned)
	if isNeeded {
		planned, err = r.plan(ctx, second)
	}
	if err != nil || !r.leaveFullFolders(planned, second) {
		return planned, err
	}
	return r.plan(ctx, second)
}

// leaveFullFolders makes a conflict of each folder that the turn put in a file's place, and that
// holds something which a revert does not delete. It reports whether there are any.
func (r *reverter) leaveFullFolders(planned *plan.Plan, e *ends) (found bool) {
	for row := 1; row < len(planned.Rows); row++ {
		skip := planned.Skip(row)
		if skip == nil || skip.Reason != report.NotRegular || skip.Remedies&report.ByDeleting == 0 {
			continue
		}
		c := r.changes[planned.Change(row).Path]
		if c == nil {
			continue
		}
		r.conflict(c, "the turn made it a folder, and not all that is in it can be deleted")
		delete(e.want, c.Path)
		delete(e.base, c.Path)
		found = true
	}
	return found
}

// hasSteps reports whether someone else changed a file between two changes of the turn's.
func (c *Change) hasSteps() bool {
	return len(c.Steps) > 1 && !c.Before().IsFolder() && !c.After().IsFolder()
}

// ends is what some paths are to become, and what they are now taken to be.
type ends struct {
	want, base map[string]Version
	// missing holds the folders on the way that are not on disk.
	missing map[string]bool
	// settled holds the paths that need nothing.
	settled []string
}

func newEnds() *ends {
	return &ends{want: map[string]Version{}, base: map[string]Version{}, missing: map[string]bool{}}
}

func (e *ends) add(path string, want, base Version) {
	// The names that a file had when the turn left it are no reason to part it from those it has now.
	if base.IsShared() {
		base.Node = new(*base.Node)
		base.Links = 1
	}
	e.want[path] = want
	e.base[path] = base
}

// A reverter makes one Revert.
type reverter struct {
	request *plan.Request
	start   tree.Tree
	changes map[string]*Change
	// twins holds the other names of the hard-linked files that the turn changed.
	twins map[string]Version
	// remarks holds what the report is to say of the paths that are in neither tree.
	remarks source.Source
}

// findTwins looks for the names that a restored file is to join again. They go in both trees
// alike, so the planner sees them and never changes them.
func (r *reverter) findTwins() {
	r.twins = map[string]Version{}
	shared := map[tree.Tree]map[platform.FileID]bool{}
	onTheWay := map[string]bool{}
	for _, c := range r.changes {
		for dir := parent(c.Path); dir != "" && !onTheWay[dir]; dir = parent(dir) {
			onTheWay[dir] = true
		}
		before := c.Before()
		if !before.IsShared() || c.Held {
			continue
		}
		if shared[before.Tree] == nil {
			shared[before.Tree] = map[platform.FileID]bool{}
		}
		shared[before.Tree][before.ID] = true
	}
	for checkpoint, files := range shared {
		tree.Walk(checkpoint, func(path string, n *tree.Node) (enter, more bool) {
			c := r.changes[path]
			isUntouched := c == nil && !onTheWay[path]
			if n.IsShared() && files[n.ID] && isUntouched && r.isOnDisk(path) {
				r.twins[path] = Version{new(*n), checkpoint}
			}
			staysFolder := c == nil || c.Before().IsFolder() && c.After().IsFolder()
			return staysFolder, true
		})
	}
}

func (r *reverter) isOnDisk(path string) bool {
	cursor := platform.NewCursor(r.request.Root)
	defer cursor.Close()
	_, err := cursor.Lstat(path)
	return err == nil
}

func (r *reverter) plan(ctx context.Context, e *ends) (*plan.Plan, error) {
	for path, twin := range r.twins {
		e.want[path] = twin
		e.base[path] = twin
	}
	// A folder that only one tree has would be made or deleted. So both get those that the
	// turn only worked in.
	var folders, wanted, based []string
	seen := map[string]bool{}
	for path, want := range e.want {
		if want.IsFolder() {
			folders = append(folders, path)
		}
		for dir := parent(path); dir != "" && !seen[dir]; dir = parent(dir) {
			seen[dir] = true
			if _, isOwn := e.want[dir]; isOwn {
				continue
			}
			wanted = append(wanted, dir)
			if !e.missing[dir] {
				based = append(based, dir)
			}
		}
	}
	from := r.remarks
	from.Tree = newSparse(r.withRepositories(e.want, append(folders, wanted...)), wanted)
	from.Settled = append(slices.Clone(from.Settled), e.settled...)
	r.request.Source = &from
	r.request.Base = newSparse(e.base, based)
	return plan.Make(ctx, *r.request)
}

// withRepositories adds the .git entries that some folders had before the turn. Without them, the
// planner takes a nested repository for a newer one, and stays out of it.
func (r *reverter) withRepositories(want map[string]Version, folders []string) map[string]Version {
	want = maps.Clone(want)
	cursor := platform.NewCursor(r.request.Root)
	defer cursor.Close()
	for _, dir := range folders {
		path := platform.Join(dir, ignore.GitEntry)
		if _, err := cursor.Lstat(path); err != nil {
			continue
		}
		if entry := gitEntry(r.start, dir); entry != nil {
			want[path] = Version{Node: entry}
		}
	}
	return want
}

func parent(path string) string {
	dir, _ := platform.POSIX.Split(path)
	return dir
}

func (r *reverter) isSelected(path string) bool {
	holds := func(dir string) bool {
		_, below := platform.Below(dir, path)
		return below
	}
	return len(r.request.Paths) == 0 || slices.ContainsFunc(r.request.Paths, holds)
}

// reconcile goes through the rows of the first plan, each folder before what is in it, and
// returns the ends for a second.
func (r *reverter) reconcile(first *plan.Plan) (second *ends, isNeeded bool) {
	second = newEnds()
	live := first.Have.NewReader()
	defer live.Close()
	// obstacles holds each path where a folder is needed and something else now stands.
	obstacles := map[string]*tree.Node{}
	for row := 1; row < len(first.Rows); row++ {
		seen := first.Change(row)
		c := r.changes[seen.Path]
		skip := first.Skip(row)
		hasDiverged := skip != nil && skip.Reason == report.Changed
		if seen.Want.IsFolder() && hasDiverged && !seen.Have.IsFolder() {
			isNeeded = true
			if seen.Have != nil {
				obstacles[seen.Path] = seen.Have
			}
			second.missing[seen.Path] = true
		}
		if c == nil {
			continue
		}
		needsNothing := seen.Differs == 0 && !c.hasSteps()
		modeHasDiverged := first.Op(row) == plan.Adjust && seen.Diverged != 0
		switch obstacle := obstacleAbove(obstacles, c.Path); {
		case obstacle != "":
			r.skipBelow(c, obstacle, obstacles[obstacle])
		case needsNothing && second.missing[parent(c.Path)]:
		case needsNothing:
			second.add(c.Path, c.Before(), c.After())
		case c.Doubt != "":
			isNeeded = true
			r.conflict(c, c.Doubt)
		case hasDiverged || modeHasDiverged || c.hasSteps():
			isNeeded = true
			r.mergeInto(second, c, seen, live)
		default:
			second.add(c.Path, c.Before(), c.After())
		}
	}
	for path := range r.changes {
		second.settled = append(second.settled, path)
	}
	return second, isNeeded
}

func obstacleAbove(obstacles map[string]*tree.Node, path string) string {
	for dir := parent(path); dir != "" && len(obstacles) > 0; dir = parent(dir) {
		if obstacles[dir] != nil {
			return dir
		}
	}
	return ""
}

func (r *reverter) skipBelow(c *Change, dir string, obstacle *tree.Node) {
	skip := report.Skip{Path: c.Path, Action: c.action(), Reason: report.ParentChanged, Link: dir}
	if obstacle.IsLink() {
		skip.Reason = report.ParentLink
		skip.Target = obstacle.Link.Target
		if c.Before().IsFile() {
			skip.Remedies = report.ByWritingThrough
		}
	}
	r.skip(skip)
}

func (r *reverter) skip(skip report.Skip) {
	if r.isSelected(skip.Path) {
		r.remarks.Skips = append(r.remarks.Skips, skip)
	}
}

// action is what reverting the change would do.
func (c *Change) action() report.Action {
	return report.ActionOf(c.After().Node != nil, c.Before().Node != nil)
}

func (r *reverter) conflict(c *Change, why string) {
	r.skip(report.Skip{Path: c.Path, Action: c.action(), Reason: report.Conflict, Detail: why})
}

// mergeInto adds a path that is no longer just as the turn left it, or names it as a conflict.
func (r *reverter) mergeInto(second *ends, c *Change, seen *diff.Change, live tree.Reader) {
	now, err := current(seen, live)
	result := now
	isBehindLink := seen.Through != "" && c.Before().IsLink()
	for _, step := range slices.Backward(c.Steps) {
		if isBehindLink {
			step = Step{step.Before.behind(), step.After.behind()}
		}
		if err == nil {
			result, err = takeOut(c, step, result)
		}
	}
	if err != nil {
		r.conflict(c, err.Error())
		return
	}
	if same(result.Node, now.Node) {
		return
	}
	if isBehindLink {
		link := *c.Before().Node
		link.Behind = result.Node
		result.Node = &link
	}
	second.add(c.Path, result, now)
}

func (v Version) behind() Version {
	if v.IsLink() {
		v.Node = v.Behind
	}
	return v
}
