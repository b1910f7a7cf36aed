package checkpoint

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"
	"unsafe"

	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore"
)

// This file gives the bytes of folder objects and undo points. Numbers are
// varints unless they are said to be fixed, and a text follows its length.

// A listing is the content of a folder object, or of an undo point, whose items
// are named by whole paths.
type listing struct {
	// rules is what the folder added to the ignore rules.
	rules string
	// indexStamp is that of git's index, in the root and at the top of a work tree.
	indexStamp uint64
	items      []restore.Item
}

// An item's Ref holds why it was left out, and the verdicts that the next save reuses.
const (
	refReason  = 0x0f
	refMatched = 0x10 // the ignore rules match it
	refTracked = 0x20 // they do, but git tracks it
)

// Which of an item's optional parts follow.
const (
	hasCtime = 1 << iota
	hasVolume
	hasDigest
	hasLink
	hasBehind
	hasLeft
)

func bit(is bool, value byte) byte {
	if is {
		return value
	}
	return 0
}

func appendText(b []byte, text string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(text))), text...)
}

func appendNumbers(b []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		b = binary.AppendUvarint(b, n)
	}
	return b
}

func appendHeader(b []byte, rules string, indexStamp uint64) []byte {
	return appendNumbers(appendText(b, rules), indexStamp)
}

func appendItem(b []byte, name string, it *restore.Item) []byte {
	parts := bit(it.Ctime != 0, hasCtime) | bit(it.ID.Volume != 0 || it.ID.High != 0, hasVolume) |
		bit(it.Digest != restore.Digest{}, hasDigest) | bit(it.Link != nil, hasLink) |
		bit(it.Behind != nil, hasBehind) | bit(it.Left != nil, hasLeft)
	b = append(appendText(b, name), byte(it.Kind), byte(it.State), parts, byte(it.Ref), byte(it.Mode))
	b = appendNumbers(b, uint64(it.Perm), uint64(it.Links), uint64(it.Owner.User), uint64(it.Owner.Group), uint64(it.Size), it.ID.Low)
	b = binary.LittleEndian.AppendUint64(b, uint64(it.Mtime))
	if parts&hasCtime != 0 {
		b = binary.LittleEndian.AppendUint64(b, uint64(it.Ctime))
	}
	if parts&hasVolume != 0 {
		b = appendNumbers(b, it.ID.Volume, it.ID.High)
	}
	if parts&hasDigest != 0 {
		b = append(b, it.Digest[:]...)
	}
	if it.Link != nil {
		b = appendLink(b, it.Link)
	}
	if it.Behind != nil {
		b = appendItem(b, "", it.Behind)
	}
	if left := it.Left; left != nil {
		b = append(b, bit(left.Link != nil, 1)|bit(left.InPlace, 2)|bit(left.Grouped, 4)|bit(left.Gone, 8))
		if b = appendNumbers(b, left.Joined.Volume, left.Joined.High, left.Joined.Low); left.Link != nil {
			b = appendLink(b, left.Link)
		}
	}
	return b
}

func appendLink(b []byte, link *platform.Link) []byte {
	return appendText(appendNumbers(append(b, byte(link.Kind), bit(link.IsDir, 1)), uint64(link.Tag)), link.Target)
}

// A decoder reads from data. After an error it gives zeros.
type decoder struct {
	data []byte
	bad  bool
}

func (d *decoder) take(n uint64) []byte {
	if n > uint64(len(d.data)) {
		d.data, d.bad = nil, true
		return make([]byte, min(n, uint64(digestSize)))
	}
	taken := d.data[:n]
	d.data = d.data[n:]
	return taken
}

func (d *decoder) number() uint64 {
	n, width := binary.Uvarint(d.data)
	if width <= 0 {
		d.data, d.bad = nil, true
		return 0
	}
	d.data = d.data[width:]
	return n
}

// text shares the decoder's memory, which nothing changes afterwards.
func (d *decoder) text() string {
	taken := d.take(d.number())
	return unsafe.String(unsafe.SliceData(taken), len(taken))
}

func (d *decoder) item(it *restore.Item, nested bool) {
	*it = restore.Item{Name: d.text(), HasOwner: true}
	fixed := d.take(5)
	parts := fixed[2]
	it.Kind, it.State, it.Ref, it.Mode = platform.Kind(fixed[0]), restore.State(fixed[1]), uint64(fixed[3]), restore.ModeRule(fixed[4])
	it.Perm, it.Links = platform.Perm(d.number())&platform.AllPerm, uint32(d.number())
	it.Owner = platform.Owner{User: uint32(d.number()), Group: uint32(d.number())}
	it.Size, it.ID.Low, it.Mtime = int64(d.number()), d.number(), int64(binary.LittleEndian.Uint64(d.take(8)))
	if parts&hasCtime != 0 {
		it.Ctime = int64(binary.LittleEndian.Uint64(d.take(8)))
	}
	if parts&hasVolume != 0 {
		it.ID.Volume, it.ID.High = d.number(), d.number()
	}
	if parts&hasDigest != 0 {
		it.Digest = restore.Digest(d.take(uint64(digestSize)))
	}
	if parts&hasLink != 0 {
		it.Link = d.link()
	}
	if parts&hasBehind != 0 && !nested {
		it.Behind = new(restore.Item)
		d.item(it.Behind, true)
	}
	if parts&hasLeft != 0 {
		flags := d.take(1)[0]
		it.Left = &restore.Left{InPlace: flags&2 != 0, Grouped: flags&4 != 0, Gone: flags&8 != 0}
		if it.Left.Joined = (platform.FileID{Volume: d.number(), High: d.number(), Low: d.number()}); flags&1 != 0 {
			it.Left.Link = d.link()
		}
	}
	d.bad = d.bad || it.Kind > platform.OtherReparse || it.State > restore.Anchor || it.State == restore.Lost ||
		it.Mode > restore.NoMode || it.Size < 0 || int(it.Ref&refReason) >= len(reasons) ||
		it.State == restore.Present && (it.Kind == platform.Unknown || it.Kind.IsLink() != (it.Link != nil))
}

func (d *decoder) link() *platform.Link {
	fixed := d.take(2)
	link := &platform.Link{Kind: platform.Kind(fixed[0]), IsDir: fixed[1] != 0, Tag: uint32(d.number()), Target: d.text()}
	d.bad = d.bad || !link.Kind.IsLink() || link.Kind > platform.OtherReparse
	return link
}

// parseListing takes over data, and appends the items to buf. A folder's must be sorted.
func parseListing(data []byte, buf []restore.Item, sorted bool) (listing, error) {
	d := decoder{data: data}
	l := listing{rules: d.text(), indexStamp: d.number(), items: buf}
	const usualItem = 72 // growing step by step would double what a huge folder takes
	l.items = slices.Grow(buf, len(d.data)/usualItem)
	for len(d.data) > 0 && !d.bad {
		l.items = append(l.items, restore.Item{})
		last := len(l.items) - 1
		d.item(&l.items[last], false)
		d.bad = d.bad || l.items[last].Name == "" || sorted && last > len(buf) && l.items[last-1].Name >= l.items[last].Name
	}
	if d.bad {
		return listing{items: buf}, errDamaged
	}
	return l, nil
}

// folder reads a folder object.
func (c *codec) folder(d restore.Digest, buf []restore.Item) (listing, error) {
	return c.listing(d, buf, true)
}

func (c *codec) listing(d restore.Digest, buf []restore.Item, sorted bool) (listing, error) {
	data, err := c.whole(d, new([]byte))
	if err != nil {
		return listing{items: buf}, err
	}
	return parseListing(data, buf, sorted)
}

// putListing stores an encoded listing. A small one stays raw: it is mostly
// digests, and every save reads it.
func (c *codec) putListing(data []byte) (restore.Digest, error) {
	if len(data) <= pieceSize/4 {
		return c.putPiece(data, formRaw)
	}
	return c.put(context.Background(), bytes.NewReader(data), int64(len(data)))
}
