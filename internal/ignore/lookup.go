package ignore

import (
	"sync"

	"github.com/linkscan/linkscan/platform"
)

// Lookup finds the scope of any folder of a tree, for callers that ask about a
// few paths instead of walking. It may be used concurrently.
type Lookup struct {
	mu     sync.Mutex
	scopes map[string]*Scope
	load   func(dir string, entered *Scope) (*Scope, error)
	close  func()
}

// NewLookup returns a lookup that calls load once for each folder, with the
// scope entered from its parent, or nil for the root.
func NewLookup(load func(dir string, entered *Scope) (*Scope, error)) *Lookup {
	return &Lookup{scopes: map[string]*Scope{}, load: load, close: func() {}}
}

// Live returns the lookup of the rules that are in a tree now.
func Live(root *platform.Root) *Lookup {
	cursor := platform.NewCursor(root)
	l := NewLookup(func(dir string, s *Scope) (*Scope, error) {
		if s == nil {
			return Start(root)
		}
		d, err := cursor.Dir(dir)
		if platform.Gone(err) {
			return s, nil
		}
		if err != nil {
			return nil, err
		}
		return s, s.Load(d, true, true)
	})
	l.close = cursor.Close
	return l
}

// Close releases the folders that the lookup holds open.
func (l *Lookup) Close() { l.close() }

// Scope returns the scope of the folder that holds path, and path's last name.
func (l *Lookup) Scope(path string) (*Scope, string, error) {
	dir, name := platform.POSIX.Split(path)
	l.mu.Lock()
	defer l.mu.Unlock()
	s, err := l.scope(dir)
	return s, name, err
}

// Ignored is [Scope.Ignored] for any path.
func (l *Lookup) Ignored(path string, isDir bool) (bool, error) {
	s, name, err := l.Scope(path)
	if err != nil {
		return false, err
	}
	return s.Ignored(name, isDir)
}

func (l *Lookup) scope(dir string) (*Scope, error) {
	s, known := l.scopes[dir]
	if known {
		return s, nil
	}
	if dir != "" {
		above, name := platform.POSIX.Split(dir)
		parent, err := l.scope(above)
		if err != nil {
			return nil, err
		}
		s = parent.Enter(name)
	}
	s, err := l.load(dir, s)
	if err == nil {
		l.scopes[dir] = s
	}
	return s, err
}
