package plan_test

import (
	"testing"

	"github.com/linkscan/linkscan/internal/restoretest"
	. "github.com/linkscan/linkscan/internal/treetest"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/internal/disk"
	"github.com/linkscan/linkscan/restore/internal/plan"
	"github.com/linkscan/linkscan/restore/internal/source"
)

func TestTheAuditForeseesThatAnotherUsersFileCannotBeLinkedTo(t *testing.T) {
	for mode, want := range map[string]string{
		"644": "create gone, copy (hardlink-split), gone (hardlink-split)",
		"666": "update copy, create gone, copy (metadata), copy (metadata)",
	} {
		top := New(t)
		backup := top.Sub("backup", "a=1", "a:"+mode, "copy=>a", "gone=>a")
		tree := top.Sub("tree", "a=1", "a:"+mode, "copy=1", "copy:"+mode)
		request := plan.Request{Root: tree.Root, Source: &source.Source{Tree: Must(disk.New(backup.Root))}}
		request.Owner = platform.Owner{User: 4242, Group: 4242}
		request.MaxFileSize = 1
		Equal(t, mode, restoretest.Outcome(Must(plan.Make(t.Context(), request)).Report(nil)), want)
	}
}
