package plan

import (
	"fmt"

	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/internal/diff"
)

// checkSpace refuses an archive that does not fit, since its size says little of its content's.
func (p *planner) checkSpace() error {
	var grown, spare int64 // a replaced file exists twice for a moment
	var buffer diff.Buffer
	for row, op := range p.ops {
		if op != Put || p.Rows[row].Want != platform.Regular || p.Folders[p.Rows[row].Folder].Mounted {
			continue
		}
		c := p.ChangeIn(&buffer, row)
		if !c.Want.Archived {
			return nil
		}
		if c.Want.Sparse {
			continue
		}
		grown += c.Want.Size
		if c.Have.IsFile() {
			both := min(c.Have.Size, c.Want.Size)
			grown -= both
			spare = max(spare, both)
		}
	}
	needed := grown + spare
	if free, err := p.root.Available(); err == nil && needed > free {
		return fmt.Errorf("not enough free space: the restore needs %d MiB, and %s has %d MiB", needed>>20+1, p.root.Path, free>>20)
	}
	return nil
}
