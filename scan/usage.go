package scan

import (
	"maps"

	"github.com/linkscan/linkscan/platform"
)

// Usage is the space that the scanned entries take on disk, in bytes. It does not know
// of blocks that a clone or a snapshot shares.
type Usage struct {
	// Total counts each file once, however many names it has.
	Total int64
	// Shared is the part of Total in files that have names outside the scan, and so
	// would stay if all that was scanned were deleted.
	Shared int64
}

// Freed returns what deleting all that was scanned would free.
func (u Usage) Freed() int64 { return u.Total - u.Shared }

// A usageCounter adds up a [Usage].
type usageCounter struct {
	// single is the space of entries with one name, and linked that of each other file.
	single int64
	linked map[platform.FileID]int64
	// starts holds the absolute paths that were admitted.
	starts map[string]bool
}

// admits reports whether an absolute path is to be measured: not if it lies in one
// that was before.
func (u *usageCounter) admits(path string) bool {
	if u.covers(path) {
		return false
	}
	if u.starts == nil {
		u.starts = map[string]bool{}
	}
	u.starts[path] = true
	return true
}

// covers reports whether path, or a folder above it, was admitted.
func (u *usageCounter) covers(path string) bool {
	for !u.starts[path] {
		parent, name := platform.POSIX.Split(path)
		if name == "" {
			return false
		}
		path = parent
	}
	return true
}

func (u *usageCounter) add(info *platform.Info) {
	if !info.Shared() {
		u.single += info.Allocated
		return
	}
	if u.linked == nil {
		u.linked = map[platform.FileID]int64{}
	}
	u.linked[info.ID] = info.Allocated
}

func (u *usageCounter) merge(other *usageCounter) {
	u.single += other.single
	if u.linked == nil {
		u.linked = other.linked
	} else {
		maps.Copy(u.linked, other.linked)
	}
}

func (u *usageCounter) total(groups []Group) Usage {
	usage := Usage{Total: u.single}
	for i := range groups {
		space := u.linked[groups[i].ID]
		usage.Total += space
		if groups[i].Unseen() > 0 {
			usage.Shared += space
		}
	}
	return usage
}
