// Package archive reads a tar or zip archive into a tree, in one pass.
//
// All of the archive is checked before [Read] returns, so one that is cut or damaged never
// reaches the planner. The content of a plain tar file stays where it is. Any other is
// expanded once, into staging, and from there can be opened in any order.
//
// The standard library and other packages parse and decompress. This one tells formats
// apart (format.go), says what their members mean (tar.go, zip.go), gives each member its
// place in the tree (members.go) and keeps the content (staging.go).
package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/linkscan/linkscan/restore/report"
	"github.com/linkscan/linkscan/restore/tree"
)

// The default limits of an archive.
const (
	DefaultMaxMembers = 5_000_000
	DefaultMaxSize    = 1 << 40
)

// Errors for an archive that is over a limit.
var (
	ErrTooManyMembers = errors.New("too many members")
	ErrTooLarge       = errors.New("too large when expanded")
)

// Options says how to read an archive. The zero value is usable.
type Options struct {
	// StripComponents drops so many leading names from each member, as tar does.
	StripComponents int
	// NameEncoding is the code page, such as "cp949", of zip names that are not UTF-8.
	NameEncoding string
	// MaxMembers and MaxSize, of all members expanded, replace the default limits.
	MaxMembers int
	MaxSize    int64
	// Progress, if set, counts the members read so far.
	Progress *atomic.Int64
	// Staging is a private folder for expanded content. It is made only if it is needed,
	// and is then removed again. The system's temporary folder serves if it is not set, or
	// cannot be written to.
	Staging string
}

// Archive is an archive that has been read and found whole.
type Archive struct {
	Tree tree.Tree
	// NoDelete, if set, is why the archive may lack paths that it was meant to hold.
	NoDelete error
	// Refused holds the members that have no place in a tree.
	Refused []tree.Refusal
	Notes   []report.Note

	staging *staging
}

// Close frees the staged content.
func (a *Archive) Close() error { return a.staging.close() }

// A loader holds what all formats share while an archive is read.
type loader struct {
	Options
	result  Archive
	members memberLog
	staging *staging
	// file is the archive, unless that is a stream.
	file *sourceFile
	// recorded holds the fields that count for every member, because some member has them.
	recorded tree.Fields
	// count and expanded are what the limits apply to.
	count    int
	expanded int64
}

// Read reads a whole archive. The format is known from the content. If r is a regular
// file, it must stay open as long as the archive.
func Read(ctx context.Context, r io.Reader, o Options) (*Archive, error) {
	o.MaxMembers = cmp.Or(o.MaxMembers, DefaultMaxMembers)
	o.MaxSize = cmp.Or(o.MaxSize, DefaultMaxSize)
	l := &loader{Options: o, staging: newStaging(o.Staging), file: asSourceFile(r)}
	l.result.staging = l.staging
	err := l.read(ctx, r)
	if err == nil {
		err = l.buildTree()
	}
	if err != nil {
		return nil, errors.Join(cmp.Or(context.Cause(ctx), err), l.staging.close())
	}
	return &l.result, nil
}

// admit counts a member against the limits.
func (l *loader) admit(size int64) error {
	if l.Progress != nil {
		l.Progress.Add(1)
	}
	l.count++
	if l.count > l.MaxMembers {
		return l.tooMany()
	}
	if size < 0 || size > l.MaxSize-l.expanded {
		return l.tooLarge()
	}
	l.expanded += size
	return nil
}

func (l *loader) tooMany() error {
	return fmt.Errorf("%w: over %d", ErrTooManyMembers, l.MaxMembers)
}

func (l *loader) tooLarge() error {
	const mebibyte = 1 << 20
	if l.MaxSize%mebibyte != 0 {
		return fmt.Errorf("%w: over %d bytes", ErrTooLarge, l.MaxSize)
	}
	return fmt.Errorf("%w: over %d MiB", ErrTooLarge, l.MaxSize/mebibyte)
}

// doubt records that the archive may lack some of what it was meant to hold.
func (l *loader) doubt(why string) {
	l.result.NoDelete = errors.New(why)
	l.note(".", report.NotSaved, why)
}

func (l *loader) note(path string, kind report.NoteKind, detail string) {
	l.result.Notes = append(l.result.Notes, report.Note{Path: path, Kind: kind, Detail: detail})
}

// noteMember says that some of a member's metadata is not restored.
func (l *loader) noteMember(name, detail string) {
	if path, err := pathOf(name, l.StripComponents); err == nil && path != "" {
		l.note(path, report.Metadata, detail)
	}
}

// open returns the content of a file of the tree.
func (l *loader) open(file *tree.Node) (io.ReadCloser, error) {
	at := location(file.Ref)
	if at.area() == inArchive {
		return l.file.open(at.offset(), file.Size), nil
	}
	return l.staging.open(at, file.Size), nil
}
