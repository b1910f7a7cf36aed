package store

import (
	"context"

	"github.com/linkscan/linkscan/restore/tree"
)

// marks is the set of objects that are still needed.
type marks struct {
	ctx     context.Context
	codec   codec
	objects locations
	bytes   int64
	// folders holds those whose nodes are marked. A file may have a folder's digest.
	folders map[tree.Digest]bool
	// trial lists the objects that were marked since it was last emptied.
	trial []tree.Digest
	// lostFolder is why a folder could not be read, if one could not. What is in such a
	// folder cannot be reached, and so is not marked.
	lostFolder error
	// checksBodies says that each object is read whole, which finds any damage in it.
	checksBodies bool
}

func newMarks(ctx context.Context, p *pool) *marks {
	return &marks{ctx: ctx, codec: codec{pool: p}, objects: locations{}, folders: map[tree.Digest]bool{}}
}

// fits marks what some records need if that keeps all marks within a size.
func (m *marks) fits(records []*Record, size int64) (bool, error) {
	m.trial = m.trial[:0]
	lostBefore := m.lostFolder
	for _, r := range records {
		if err := m.record(r); err != nil {
			return false, err
		}
	}
	if m.bytes <= size {
		return true, nil
	}
	for _, digest := range m.trial {
		m.bytes -= int64(m.objects[digest].length)
		delete(m.objects, digest)
	}
	clear(m.folders)
	m.lostFolder = lostBefore
	return false, nil
}

// history marks all that another work tree needs. With erase, that does not include what an
// interrupted save had stored.
func (m *marks) history(other disk, erase bool) error {
	log, err := openLog(other)
	if err != nil {
		return err
	}
	records, err := log.list()
	if err != nil {
		return err
	}
	for _, r := range records {
		if err := m.record(r); err != nil {
			return err
		}
	}
	if err := m.pending(other); err != nil {
		return err
	}
	cache := readHead(other)
	if !cache.Top.Known() {
		return nil
	}
	if cache.Partial && erase {
		cache = head{LastID: cache.LastID}
		if err := cache.write(other); err != nil {
			return err
		}
	}
	// After a power cut, an earlier head must not come back and vouch for what is deleted now.
	if err := other.flush(headFile); err != nil {
		return err
	}
	if cache.Epoch != readInventory(m.codec.pool.disk).epoch {
		return nil
	}
	return m.folder(cache.Top, false)
}

// pending marks the paths of the undo point that says where a killed restore left temporary
// files. Their content is needed only if the undo point is still in the log.
func (m *marks) pending(history disk) error {
	_, top, ok := readPending(history)
	if !ok {
		return nil
	}
	return m.paths(top, true)
}

// paths is [marks.folder] without the content of files.
func (m *marks) paths(digest tree.Digest, isUndoTop bool) error {
	_, nodes, err := m.load(digest, isUndoTop)
	if isLoss(err) {
		return nil
	}
	for i := 0; i < len(nodes) && err == nil; i++ {
		if isSubfolder(&nodes[i]) {
			err = m.paths(nodes[i].Digest, false)
		}
	}
	return err
}

func (m *marks) record(r *Record) error {
	lostBefore := m.lostFolder
	err := m.folder(r.top, !r.isWhole())
	if lostBefore == nil && m.lostFolder != nil {
		m.lostFolder = unreadableRecordError{r.ID, m.lostFolder}
	}
	return err
}

// folder marks a folder object or the top of an undo point, and all that it leads to.
func (m *marks) folder(digest tree.Digest, isUndoTop bool) error {
	if m.folders[digest] || !digest.Known() {
		return context.Cause(m.ctx)
	}
	header, nodes, err := m.load(digest, isUndoTop)
	if isLoss(err) {
		if m.lostFolder == nil {
			m.lostFolder = err
		}
		return nil
	}
	if err != nil {
		return err
	}
	for i := range nodes {
		n := &nodes[i]
		if isSubfolder(n) {
			err = m.folder(n.Digest, false)
		} else if file := contentOf(n); file != nil && !header.noContent {
			err = m.file(file)
		}
		if err != nil {
			return err
		}
	}
	m.folders[digest] = true
	return context.Cause(m.ctx)
}

func (m *marks) load(digest tree.Digest, isUndoTop bool) (listingHeader, []tree.Node, error) {
	data, err := m.codec.text(digest)
	if err == nil {
		err = m.content(digest)
	}
	if err != nil {
		return listingHeader{}, nil, err
	}
	return references(data, isUndoTop)
}

func (m *marks) file(file *tree.Node) error {
	err := m.content(file.Digest)
	if isLoss(err) {
		return nil // it holds nothing else back, so it need not stop the prune
	}
	return err
}

// content marks the object of some content, and its pieces if it has any.
func (m *marks) content(digest tree.Digest) error {
	if _, marked := m.objects[digest]; marked {
		return nil
	}
	// The index is not taken at its word, since all bytes that it does not name may be deleted.
	at, err := m.codec.pool.find(&digest, &m.codec.bucket)
	if err == nil && !m.checksBodies && m.isLabelledPiece(&digest, at) {
		m.add(digest, at)
		return nil
	}
	o, err := m.codec.load(digest)
	if err != nil {
		return err
	}
	m.add(digest, o.at)
	var lost error
	for _, piece := range o.pieces() {
		if err := m.content(piece); isLoss(err) {
			lost = err
		} else if err != nil {
			return err
		}
	}
	return lost
}

// isLabelledPiece reports, without reading its body, that an object is at a location and is
// no list.
func (m *marks) isLabelledPiece(digest *tree.Digest, at location) bool {
	f, err := m.codec.pool.labelledForm(digest, at, &m.codec.stored)
	return err == nil && f != formPieces
}

func (m *marks) add(digest tree.Digest, at location) {
	m.objects[digest] = at
	m.bytes += int64(at.length)
	m.trial = append(m.trial, digest)
}
