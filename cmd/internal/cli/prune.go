package cli

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"github.com/linkscan/linkscan/cmd/internal/output"
	"github.com/linkscan/linkscan/restore"
	"github.com/linkscan/linkscan/restore/report"
)

func (a *app) pruneCommand() *cobra.Command {
	var forget string
	c := &cobra.Command{
		Use:   "prune [ID...]",
		Short: "Apply retention, or drop the given checkpoints",
		Long: `Drop the given checkpoints, or else those that retention does not keep, and reclaim
their space. Then show the size of every project's store.

Retention also runs by itself, and never drops a checkpoint from "linkscan save".`,
		Example: `  linkscan prune
  linkscan prune 3 4
  linkscan prune --forget /home/me/old-project`,
		RunE: func(c *cobra.Command, args []string) error {
			if forget != "" && len(args) > 0 {
				return usageError(c, errors.New("--forget takes no IDs"))
			}
			return a.prune(args, forget)
		},
	}
	c.Flags().StringVar(&forget, "forget", "", "delete the whole store of the project at `ROOT`, which need not exist")
	return c
}

func (a *app) prune(args []string, forget string) (err error) {
	pruned := new(report.Pruned)
	if forget != "" {
		err = restore.Forget(a.ctx, forget, a.projectConfig())
	} else {
		pruned, err = a.drop(args)
	}
	if err != nil {
		return err
	}
	// The stores that can be listed are shown, whatever is wrong with the others.
	stores, listErr := restore.Stores(restore.Config{})
	if a.json {
		return cmp.Or(listErr, a.writeJSON(func(j *output.JSON) { output.PrunedJSON(j, pruned, stores, exists) }))
	}
	a.out.Pruned(pruned, stores, exists)
	if forget == "" {
		a.say("Dropped ", output.Count(len(pruned.Dropped), "checkpoint"), ", and freed ", output.Bytes(max(0, pruned.Freed)))
	}
	return listErr
}

func (a *app) drop(args []string) (*report.Pruned, error) {
	var ids []report.CheckpointID
	for _, arg := range args {
		id, err := parseID(arg)
		if err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	project, err := a.openProject(restore.FindSaved)
	if err != nil {
		return nil, err
	}
	if len(ids) > 0 {
		return project.Drop(a.ctx, ids...)
	}
	return project.Prune(a.ctx)
}
