package checkpoint

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"io/fs"
	"math"
	"os"
	"strings"

	"github.com/linkscan/linkscan/internal/walk"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore"
)

// pendingFile exists while a restore may have temporary files in the tree.
const pendingFile = "pending"

// Keeper returns the [restore.Keeper] that saves an undo point of the tree at root
// in this store. It first removes the temporary files of a restore that was
// killed, so call it before planning.
func (s *Store) Keeper(root *platform.Root, message string) (restore.Keeper, error) {
	if err := s.need(Write); err != nil {
		return nil, err
	}
	if token, top, ok := s.pending(); ok {
		// If the point is damaged, nothing says where to look, and verify names it.
		l, _ := (&codec{objects: s.objects}).listing(top, nil, false)
		point := restore.UndoPoint{Token: token}
		for i := range l.items {
			point.Entries = append(point.Entries, restore.Entry{Path: l.items[i].Name, Item: &l.items[i]})
		}
		_ = restore.Sweep(root, &point) // a leftover that cannot be removed must not bar every later restore
		if err := s.remove(pendingFile); err != nil {
			return nil, err
		}
	}
	return &keeper{store: s, root: root, point: Checkpoint{Kind: Undo, Message: message}}, nil
}

func (s *Store) pending() (token string, top restore.Digest, ok bool) {
	data, err := os.ReadFile(s.path(pendingFile))
	token, digest, _ := strings.Cut(string(data), " ")
	decoded, _ := hex.DecodeString(digest)
	copy(top[:], decoded)
	return token, top, !errors.Is(err, fs.ErrNotExist)
}

type keeper struct {
	store *Store
	root  *platform.Root
	point Checkpoint
}

func (k *keeper) Keep(ctx context.Context, point *restore.UndoPoint) (string, error) {
	err := k.putFiles(ctx, point)
	if err == nil {
		err = k.putPoint(point)
	}
	if err != nil {
		k.store.objects.abandon()
		return "", err
	}
	if err := k.store.appendAt(pendingFile, 0, []byte(point.Token+" "+hex.EncodeToString(k.point.top[:]))); err != nil {
		return "", err
	}
	err = k.store.record(&k.point)
	return k.point.ID.String(), err
}

func (k *keeper) putFiles(ctx context.Context, point *restore.UndoPoint) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var files []restore.Entry
	// An anchor needs only the digest, which a name of the same file gives.
	var anchors []restore.Entry
	for _, e := range point.Entries {
		if e.Kind == platform.Regular && e.State == restore.Present {
			files = append(files, e)
		} else if e.State == restore.Anchor {
			anchors = append(anchors, e)
		}
	}
	grain := k.root.Traits().TimeGrain
	err := walk.Each(ctx, k.root, len(files), func(cursor *platform.Cursor) func(int) {
		c := &codec{objects: k.store.objects}
		return func(i int) {
			var unread readError
			digest, info, err := c.putFile(ctx, cursor, files[i].Path, math.MaxInt64, grain)
			switch {
			case errors.As(err, &unread):
				files[i].Err = unread.error
			case err != nil:
				stop(err)
			case !files[i].Unchanged(&info):
				files[i].Err = restore.ErrChanged
			default:
				files[i].Digest = digest
			}
		}
	})
	digests := map[platform.FileID]restore.Digest{}
	for _, e := range files {
		if e.Shared() {
			digests[e.ID] = cmp.Or(digests[e.ID], e.Digest)
		}
	}
	for _, e := range anchors {
		if e.Digest = digests[e.ID]; e.Digest == (restore.Digest{}) {
			e.Err = restore.ErrChanged
		}
	}
	return err
}

func (k *keeper) putPoint(point *restore.UndoPoint) (err error) {
	data := appendHeader(nil, "", 0)
	k.point.Files = 0
	for _, e := range point.Entries {
		if e.Err == nil {
			data = appendItem(data, e.Path, e.Item)
			k.point.Files += int(bit(e.Kind != platform.Directory && e.State != restore.Anchor, 1))
		}
	}
	if k.point.top, err = (&codec{objects: k.store.objects}).putListing(data); err != nil {
		return err
	}
	return k.store.objects.commit()
}

func (k *keeper) Settle(point *restore.UndoPoint, shrunk bool) (err error) {
	if k.point.dropped = len(point.Entries) == 0; shrunk && !k.point.dropped {
		err = k.putPoint(point)
	}
	if shrunk && err == nil {
		err = k.store.record(&k.point)
	}
	if point.Littered {
		return err
	}
	return errors.Join(err, k.store.remove(pendingFile))
}
