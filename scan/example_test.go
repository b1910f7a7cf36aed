package scan_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/linkscan/linkscan/scan"
)

func ExampleScan() {
	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir)
	project, store := filepath.Join(dir, "project"), filepath.Join(dir, "stored.js")
	if err := errors.Join(os.Mkdir(project, 0o700), os.WriteFile(store, nil, 0o600), os.Link(store, filepath.Join(project, "index.js"))); err != nil {
		log.Panic(err)
	}

	result, err := scan.Scan(context.Background(), []string{project}, scan.Options{Kinds: scan.Hardlinks})
	if err != nil {
		log.Panic(err)
	}
	for _, group := range result.Groups {
		fmt.Println(filepath.Base(group.Paths[0]), "has", group.Count, "names, and", group.Unseen(), "is outside")
	}
	// Output: index.js has 2 names, and 1 is outside
}
