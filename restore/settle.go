package restore

import (
	"context"
	"slices"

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
	writers := map[string][]*step{}
	for _, s := range p.filter(func(s *step) bool { return s.active() && s.wantsFile() }) {
		key := s.at()
		if s.inPlace && s.before.ID.Known() {
			key = "\x00" + s.before.ID.String()
		}
		writers[key] = append(writers[key], s)
	}
	for _, steps := range writers {
		first := steps[0]
		agree := !slices.ContainsFunc(steps[1:], func(s *step) bool {
			return (s.want.Digest == Digest{} || s.want.Digest != first.want.Digest) && (!s.want.Shared() || s.want.ID != first.want.ID)
		})
		for i, s := range steps {
			if !agree {
				s.skip = &Skip{Reason: NameCollision, Names: []string{steps[(i+1)%len(steps)].path}, Detail: "both lead to one file"}
			} else if i > 0 {
				s.origin, s.inPlace = first, true
			}
		}
	}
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
			if p.about.Complete && !p.options.Delete {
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
