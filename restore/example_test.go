package restore_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore"
	"github.com/linkscan/linkscan/restore/checkpoint"
	"github.com/linkscan/linkscan/restore/source"
)

// A restore from a folder, with an undo point. One file has become a hard link.
func Example() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir)
	check := func(err error) {
		if err != nil {
			log.Panic(err)
		}
	}
	check(errors.Join(os.Mkdir(dir+"/backup", 0o700), os.Mkdir(dir+"/tree", 0o700),
		os.WriteFile(dir+"/backup/a", []byte("old"), 0o600), os.WriteFile(dir+"/backup/b", []byte("old"), 0o600),
		os.WriteFile(dir+"/elsewhere", []byte("new"), 0o600), os.Link(dir+"/elsewhere", dir+"/tree/b")))

	root, err := platform.OpenRoot(platform.OS(), dir+"/tree")
	check(err)
	defer root.Close()
	backup, err := source.OpenFolder(platform.OS(), dir+"/backup")
	check(err)
	defer backup.Close()
	store, err := checkpoint.Open(ctx, dir+"/store", root.Path, checkpoint.Write)
	check(err)
	defer store.Close()
	keeper, err := store.Keeper(root, "the example")
	check(err)

	plan, err := restore.NewPlan(ctx, root, backup, restore.Options{})
	check(err)
	report, err := plan.Apply(ctx, restore.ApplyOptions{Keeper: keeper})
	check(err)
	for _, change := range report.Changes {
		fmt.Println(change.Action, change.Path)
	}
	for _, skip := range report.Skipped {
		fmt.Println("skipped", skip.Path, skip.Reason)
	}
	fmt.Println("undo point", report.Undo)
	// Output:
	// create a
	// skipped b hardlink
	// undo point 1
}
