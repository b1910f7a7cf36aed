package archive

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/report"
	"github.com/linkscan/linkscan/restore/tree"
)

// Types of member that package tar has no name for.
const (
	typeGNUDumpDir     = 'D'
	typeGNUContinued   = 'M'
	typeGNUVolumeLabel = 'V'
	typeSolarisACL     = 'A'
)

// longestRecord is the limit of package tar on what describes one member.
const longestRecord = 1 << 20

// tarInput is the bytes of a tar.
type tarInput struct {
	r io.Reader
	// file is r again, if the tar is a plain file.
	file     *fileCursor
	position int64
	// ended says that a read found nothing left, which up to the end marker none does.
	ended bool
}

func (in *tarInput) Read(p []byte) (int, error) {
	n, err := in.r.Read(p)
	in.position += int64(n)
	if n == 0 && errors.Is(err, io.EOF) {
		in.ended = true
	}
	return n, err
}

// Seek goes forward from the present position, which is all that package tar asks for. If it
// fails, that package reads instead.
func (in *tarInput) Seek(offset int64, _ int) (int64, error) {
	if in.file == nil {
		return 0, errors.ErrUnsupported
	}
	in.file.skip(offset)
	in.position += offset
	return in.position, nil
}

type tarLoader struct {
	*loader
	in     *tarInput
	reader *tar.Reader
	// content is reader, for the content of a member. Its holes may be huge, and read no input.
	content io.Reader
	staged  *stagingWriter
	// listed counts the names in the listings of an incremental tar.
	listed int
	// nextACL holds a Solaris ACL record, which is about the member after it.
	nextACL map[string]string

	accounts accounts
	// renumbered says of each owner's name that has another number here what the two are. It
	// is nil unless owners are restored.
	renumbered map[account]string
}

func (l *loader) readTar(ctx context.Context, in *tarInput) error {
	t := tarLoader{loader: l, in: in, reader: tar.NewReader(in), staged: newStagingWriter(l.staging), accounts: accounts{}}
	t.content = cancellable{ctx, t.reader}
	if platform.Identity().Root {
		t.renumbered = map[account]string{}
	}
	for {
		header, err := t.reader.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return explain(err)
		}
		if err := l.admit(header.Size); err != nil {
			return err
		}
		if err := t.readMember(header); err != nil {
			return explain(err)
		}
	}
	if err := t.staged.flush(); err != nil {
		return err
	}
	t.noteOwners()
	return t.checkEnd()
}

func (t *tarLoader) readMember(h *tar.Header) error {
	n := tree.Node{Has: tree.Mode | tree.Time}
	n.Perm = platform.Perm(h.Mode) & platform.AllPerm
	setOwner(&n, uint64(h.Uid), uint64(h.Gid))
	n.Mtime = nanoseconds(h.ModTime)
	if t.nextACL != nil {
		maps.Copy(t.nextACL, h.PAXRecords)
		h.PAXRecords = t.nextACL
		t.nextACL = nil
	}
	// Old programs mark a folder only by its name, and tar still goes by that.
	if h.Typeflag == tar.TypeReg && strings.HasSuffix(h.Name, "/") {
		h.Typeflag = tar.TypeDir
	}
	var err error
	switch h.Typeflag {
	case tar.TypeReg, tar.TypeCont, tar.TypeGNUSparse:
		err = t.readFile(h, &n)
	case tar.TypeDir, typeGNUDumpDir:
		n.Kind = platform.Directory
		err = t.readListing(h)
	case tar.TypeSymlink:
		n = asSymlink(n, h.Linkname)
	case tar.TypeLink:
		t.members.addHardLink(h.Name, h.Linkname)
		return nil
	case tar.TypeFifo:
		n.Kind = platform.Special
		n.Special = platform.FIFO
	case tar.TypeChar:
		setDevice(&n, platform.CharDevice, h)
	case tar.TypeBlock:
		setDevice(&n, platform.BlockDevice, h)
	case tar.TypeXGlobalHeader:
		t.noteGlobalHeader(h)
		return nil
	case typeGNUVolumeLabel:
		return nil
	case typeSolarisACL:
		content, err := platform.ReadAtMost(t.reader, longestRecord)
		t.nextACL = solarisACL(string(content))
		return err
	case typeGNUContinued:
		return notDamage{errors.New("it is one volume of a multi-volume tar; unpack them all with tar -M, and restore from the folder")}
	default:
		n = unsafeNode(fmt.Sprintf("its tar type %q is not known", h.Typeflag))
	}
	t.readAttributes(h, &n)
	if t.renumbered != nil {
		t.checkOwner(h)
	}
	t.members.add(h.Name, n)
	return err
}

// noteGlobalHeader names the metadata that a pax header gives all later members. GNU tar applies
// it; package tar and bsdtar do not.
func (t *tarLoader) noteGlobalHeader(h *tar.Header) {
	var keys []string
	for _, key := range slices.Sorted(maps.Keys(h.PAXRecords)) {
		isAttribute := strings.HasPrefix(key, paxXattr) || key == paxAccessACL || key == paxDefaultACL
		if isAttribute || key == "uid" || key == "gid" || key == "mtime" {
			keys = append(keys, key)
		}
	}
	if len(keys) > 0 {
		t.note(".", report.Metadata, "the tar's global header sets "+strings.Join(keys, ", ")+" for its members, which is not applied")
	}
}

func setDevice(n *tree.Node, kind platform.SpecialKind, h *tar.Header) {
	n.Kind = platform.Special
	n.Special = kind
	n.Device = platform.Device{Major: uint32(h.Devmajor), Minor: uint32(h.Devminor)}
}

func (t *tarLoader) readFile(h *tar.Header, n *tree.Node) error {
	n.Kind = platform.Regular
	n.Has |= tree.Size | tree.Hardlink
	n.Size = h.Size
	n.Links = 1
	n.Sparse = isSparse(h)
	if t.in.file != nil && !n.Sparse {
		n.Ref = uint64(locate(inArchive, t.in.position))
		return nil
	}
	at, err := t.staged.add(t.content, h.Size)
	n.Ref = uint64(at)
	return err
}

func isSparse(h *tar.Header) bool {
	for key := range h.PAXRecords {
		if strings.HasPrefix(key, "GNU.sparse.") {
			return true
		}
	}
	return h.Typeflag == tar.TypeGNUSparse
}

// nanoseconds is t.UnixNano, but gives the nearest time for one that does not fit.
func nanoseconds(t time.Time) int64 {
	const limit = math.MaxInt64 / int64(time.Second)
	if seconds := t.Unix(); seconds <= -limit || seconds >= limit {
		return max(-limit, min(seconds, limit)) * int64(time.Second)
	}
	return t.UnixNano()
}

// checkEnd judges how the members ended.
func (t *tarLoader) checkEnd() error {
	switch {
	case t.in.ended && t.in.position%tarBlock != 0:
		return errTruncated
	case t.in.ended && t.file == nil:
		// Some programs write such a tar, but a pipe that ends here was most likely cut.
		return fmt.Errorf("%w: the stream ends before the tar's end marker", errTruncated)
	case t.in.ended:
		t.doubt("the tar has no end marker, so members may be missing")
		return nil
	}
	onlyPadding, err := t.in.readRest()
	switch {
	case err != nil || onlyPadding:
		return err
	case t.count == 0:
		return errStartsWithZeros
	}
	t.doubt("the tar has data after its end marker, which is not read")
	return nil
}

// readRest reads on past the end marker, to where the checksum of compressed data is.
func (in *tarInput) readRest() (onlyPadding bool, err error) {
	const longestRest = 1 << 30
	block := make([]byte, 64<<10)
	onlyPadding = true
	for limit := in.position + longestRest; in.position <= limit; {
		n, err := in.Read(block)
		onlyPadding = onlyPadding && allZero(block[:n])
		switch {
		case errors.Is(err, io.EOF):
			return onlyPadding, nil
		case err != nil:
			return false, explain(err)
		case in.file != nil && !onlyPadding:
			return false, nil
		}
	}
	if in.file != nil {
		return false, nil
	}
	return false, errors.New("over 1 GiB follows the tar's end marker; unpack it with tar -i, and restore from the folder")
}
