package restore

import (
	"context"
	"slices"

	"github.com/linkscan/linkscan/internal/git"
	"github.com/linkscan/linkscan/platform"
)

// settle makes the decisions that depend on more than one path.
func (p *Plan) settle(ctx context.Context) error {
	p.sortSteps()
	p.confirmLeftGroups()
	p.settleFolders()
	if err := p.settleGroups(ctx); err != nil {
		return err
	}
	p.matched, p.staying = nil, nil
	err := p.nameOthers(ctx)
	p.settleSharedTargets()
	return err
}

// confirmLeftGroups lets an undo detach a group that the restore made only if
// the group has gained no other name since.
func (p *Plan) confirmLeftGroups() {
	names := map[platform.FileID]uint32{}
	grouped := func(s *step) bool {
		return s.wasFile() && s.before.Shared() && s.want.Left != nil && s.want.Left.Grouped
	}
	steps := p.filter(grouped)
	for _, s := range slices.Concat(steps, p.matched) {
		if grouped(s) {
			names[s.before.ID]++
		}
	}
	for _, s := range steps {
		if s.active() && names[s.before.ID] != s.before.Links && p.options.Links != ReplaceLinks {
			s.skip = hardlinked(s)
		}
	}
}

// settleSharedTargets handles paths that lead through links to one file. If they
// want the same content, it is written once.
func (p *Plan) settleSharedTargets() {
	if p.options.Links != ThroughLinks && !slices.ContainsFunc(p.steps, func(s *step) bool { return s.inPlace }) {
		return
	}
	// A file that is written in place is known by its ID, and any other by its path.
	key := func(s *step) string {
		if s.wasFile() && s.before.Shared() {
			return "\x00" + s.before.ID.String()
		}
		return s.at()
	}
	writers, steady := map[string][]*step{}, map[string]*step{}
	for _, s := range p.steady {
		steady[key(s)] = s
	}
	for _, s := range p.filter(func(s *step) bool {
		return s.active() && s.wantsFile() && (s.inPlace || !s.wasFile() || !s.before.Shared())
	}) {
		if other := steady[key(s)]; other != nil {
			s.skip = collision(other)
		} else {
			writers[key(s)] = append(writers[key(s)], s)
		}
	}
	for _, steps := range writers {
		first := steps[0]
		agree := !slices.ContainsFunc(steps[1:], func(s *step) bool {
			return (s.want.Digest == Digest{} || s.want.Digest != first.want.Digest) && (!s.want.Shared() || s.want.ID != first.want.ID)
		})
		for i, s := range steps {
			if !agree {
				s.skip = collision(steps[(i+1)%len(steps)])
			} else if i > 0 {
				s.origin, s.inPlace = first, true
			}
		}
	}
}

func collision(other *step) *Skip {
	return &Skip{Reason: NameCollision, Names: []string{other.path}, Detail: "the source has different content for them"}
}

// settleFolders removes a folder only if all in it goes, and makes one that is
// not wanted for itself only if something in it is.
func (p *Plan) settleFolders() {
	stays, needed := map[string]bool{}, map[string]bool{}
	for _, dir := range p.staying {
		stays[dir] = true
	}
	for _, s := range slices.Backward(p.steps) {
		switch removes := s.wasFolder() && !s.want.isFolder(); {
		case s.onDemand && !needed[s.path] && s.skip == nil && !s.wasFolder():
			s.dropped = true
		case removes && stays[s.path] && s.active() && s.want.State == Absent:
			s.dropped = true
		case removes && stays[s.path] && s.active():
			s.skip = &Skip{Reason: NotRegular, Detail: "it is a folder that the restore does not empty"}
			if p.about.Complete && !p.options.Delete && git.At(p.root.Abs(s.path)) == nil {
				s.skip.Remedies = ByDeleting
			}
		}
		dir, _ := p.root.Syntax.Split(s.path)
		if !s.active() && s.before != nil {
			stays[dir] = true
		}
		if s.active() && s.want.State != Absent && s.through == "" {
			needed[dir] = true
		}
	}
}
