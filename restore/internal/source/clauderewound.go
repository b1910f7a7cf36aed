package source

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/linkscan/linkscan/internal/claude"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/report"
	"github.com/linkscan/linkscan/restore/tree"
)

// The client's /rewind leaves no record until the next prompt, and none at all if it restores
// only the code. So this file tells the prompt that was rewound to from the files: those that
// the client does not skip are then as they were before that prompt.

// ErrWhichPrompt says that a conversation may have been rewound, and that the prompt has to be named.
var ErrWhichPrompt = errors.New("it cannot be told which prompt is meant")

// rewoundTo returns the id of the prompt that a conversation's files were rewound to. If they
// were not, that is last, the conversation's last prompt.
func rewoundTo(last *Prompt) (string, error) {
	const mostRewindable = 100
	backups := last.Open()
	defer backups.Close()
	r := &rewindFinder{predictor: newPredictor(backups), files: map[string]*trackedFile{}, digests: map[string]tree.Digest{}}
	defer r.cursor.Close()
	r.rewound = last.history.Rewinder()
	// Both hold places, newest first: all that /rewind reaches, and those that the files match.
	var reachable, matching []int
	for place := last.place; place >= max(0, last.place-mostRewindable); place-- {
		reachable = append(reachable, place)
		if !slices.ContainsFunc(r.rewound(place), r.differs) {
			matching = append(matching, place)
		}
	}
	if slices.Contains(matching, last.place) {
		for _, replaced := range last.transcript.Replaced(last.UUID) {
			if slices.Contains(matching, last.history.Find(replaced)) {
				return replaced, nil
			}
		}
		return r.newestOf(matching)
	}
	written, deleted := r.signsOfRewind(reachable[1:])
	switch {
	case !written && !deleted:
		return last.UUID, nil
	case written && len(matching) > 0:
		return r.newestOf(matching)
	}
	return "", fmt.Errorf("%w: some files are as they were before an earlier one than the last, as after /rewind%s",
		ErrWhichPrompt, r.suggestIDs(append([]int{last.place}, matching...)))
}

// A rewindFinder compares the tracked files with their backups.
type rewindFinder struct {
	*predictor
	// rewound returns the backups that the client goes back to for the prompt at a place.
	rewound func(place int) []*claude.Backup
	// files is by key, and digests by the name of a backup.
	files   map[string]*trackedFile
	digests map[string]tree.Digest
}

// A trackedFile is a file on disk.
type trackedFile struct {
	// skipped says that the client would leave it alone, or that it cannot be read.
	// Either way it tells nothing about a rewind.
	skipped bool
	// digest is zero if the file is absent. modified is then its folder's time.
	digest   tree.Digest
	modified int64
}

func (r *rewindFinder) file(b *claude.Backup) *trackedFile {
	if f := r.files[b.Key]; f != nil {
		return f
	}
	f := r.read(b)
	r.files[b.Key] = f
	return f
}

func (r *rewindFinder) read(b *claude.Backup) *trackedFile {
	// It is judged as if it were to be deleted, so that only what is on disk counts.
	skip, _ := r.judge(&claude.Backup{Key: b.Key, RealParent: b.RealParent})
	if skip.Reason != "" && skip.Reason != report.Kept {
		return &trackedFile{skipped: true}
	}
	dir, name := r.root.Syntax.Split(r.here(b.Key))
	dir = r.follow(dir).actual
	content, info, err := r.cursor.Open(platform.Join(dir, name))
	if platform.Gone(err) {
		folder, _ := r.lstat(dir) // a folder that is gone has no time
		return &trackedFile{modified: folder.Mtime}
	}
	if err != nil {
		return &trackedFile{skipped: true}
	}
	defer content.Close()
	digest, err := tree.DigestOf(content, nil)
	return &trackedFile{skipped: err != nil, digest: digest, modified: info.Mtime}
}

// saved returns the digest of a backup, which is zero for an absence. ok is false if it is lost.
func (r *rewindFinder) saved(b *claude.Backup) (digest tree.Digest, ok bool) {
	if b.File == "" {
		return digest, !b.Failed
	}
	digest, isCached := r.digests[b.File]
	if !isCached {
		digest, _ = r.readBackup(b.File) // what cannot be read has no digest
		r.digests[b.File] = digest
	}
	return digest, digest.Known()
}

func (r *rewindFinder) readBackup(name string) (tree.Digest, error) {
	folder, err := r.backups.folder(r.backupFolder)
	if err != nil {
		return tree.Digest{}, err
	}
	content, _, err := folder.Open(name)
	if err != nil {
		return tree.Digest{}, err
	}
	defer content.Close()
	return tree.DigestOf(content, nil)
}

// differs reports whether a rewind to a backup would change its file.
func (r *rewindFinder) differs(b *claude.Backup) bool {
	if r.file(b).skipped {
		return false
	}
	digest, ok := r.saved(b)
	return ok && digest != r.file(b).digest
}

// signsOfRewind looks for files that were put back as they were before one of the earlier
// prompts, after the agent had finished with the last.
func (r *rewindFinder) signsOfRewind(earlier []int) (written, deleted bool) {
	finished := r.transcript.Finished().UnixNano()
	suspects := map[string]bool{}
	for _, b := range r.rewound(r.place) {
		suspects[b.Key] = r.differs(b) && r.file(b).modified > finished
	}
	for _, place := range earlier {
		for _, b := range r.rewound(place) {
			if !suspects[b.Key] {
				continue
			}
			if digest, ok := r.saved(b); ok && digest == r.file(b).digest {
				written = written || digest.Known()
				deleted = deleted || !digest.Known()
			}
		}
	}
	return written, deleted
}

// newestOf returns the first of some prompts that the files match, if it makes no difference
// which is taken: if they agree on the skipped files too.
func (r *rewindFinder) newestOf(places []int) (string, error) {
	skipped := map[string]tree.Digest{}
	for _, place := range places {
		for _, b := range r.rewound(place) {
			if !r.file(b).skipped {
				continue
			}
			digest, ok := r.saved(b)
			if other, isSeen := skipped[b.Key]; ok && isSeen && other != digest {
				return "", fmt.Errorf("%w: /rewind skips %q, and the other files are as they were before more than one%s", ErrWhichPrompt, b.Key, r.suggestIDs(places))
			}
			if ok {
				skipped[b.Key] = digest
			}
		}
	}
	return r.history[places[0]].Prompt, nil
}

// suggestIDs ends an error with the first few of some prompts, as sources.
func (r *rewindFinder) suggestIDs(places []int) string {
	const mostNamed, shortID = 5, 8
	var specs []string
	for _, place := range places[:min(len(places), mostNamed)] {
		id := r.history[place].Prompt
		specs = append(specs, "claude:"+id[:min(len(id), shortID)])
	}
	return "; give its id, such as " + strings.Join(specs, " or ")
}
