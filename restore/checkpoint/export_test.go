package checkpoint

// Before sets a function that runs ahead of each change to the store, and can fail it.
func (s *Store) Before(change func() error) { s.before = change }

// Dir returns the store's folder.
func Dir(home, root string) string { return projectDir(home, root) }
