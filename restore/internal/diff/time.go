package diff

import (
	"time"

	"github.com/linkscan/linkscan/platform"
)

// isFAT reports whether a volume is FAT or exFAT, which alone have neither kind of link.
func isFAT(traits *platform.Traits) bool { return traits.NoSymlinks && !traits.HardLinks }

// NearestTime returns the modification time nearest to mtime that a volume can hold. FAT counts
// from 1980, in local time.
func NearestTime(mtime int64, traits *platform.Traits) int64 {
	if !isFAT(traits) {
		return mtime
	}
	return max(mtime, time.Date(1980, time.January, 1, 0, 0, 0, 0, time.Local).UnixNano())
}

// sameTime compares a time on disk with a recorded one, as finely as both are kept.
func sameTime(have, want int64, traits *platform.Traits) bool {
	grain := max(traits.TimeGrain, time.Microsecond)
	if time.Duration(want)%time.Second == 0 { // as most archives round it
		grain = max(grain, time.Second)
	}
	nearest := NearestTime(want, traits)
	if nearest != want {
		grain = 24 * time.Hour // the driver may start 1980 in another time zone
	}
	return time.Duration(have-nearest).Abs() < grain
}
