package cli

import (
	"cmp"
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/linkscan/linkscan/internal/walk"
	"github.com/linkscan/linkscan/platform"
)

// version is set by the linker in a release.
var version string

func programVersion() string {
	info, hasInfo := debug.ReadBuildInfo()
	if version == "" && hasInfo && info.Main.Version != "" {
		return strings.TrimPrefix(info.Main.Version, "v")
	}
	return cmp.Or(version, "(devel)")
}

// Command returns the tree of commands, for making the manual page.
func Command() *cobra.Command { return new(app).command() }

func (a *app) command() *cobra.Command {
	top := a.topCommand()
	addGroup(top, "Find links", a.scanCommand(), a.namesCommand(), a.checkCommand())
	addGroup(top, "Restore", a.auditCommand(), a.restoreCommand(), a.diffCommand(), a.showCommand(), a.undoCommand())
	addGroup(top, "Checkpoints", a.saveCommand(), a.listCommand(), a.revertCommand(), a.rewindCommand(), a.statusCommand(), a.pruneCommand(), a.verifyCommand(), a.hookCommand())
	return top
}

// commandFor returns as much of the tree as some arguments need. The hook runs at every tool
// call, and making the other commands would be a twentieth of its time.
func (a *app) commandFor(args []string) *cobra.Command {
	if len(args) < 2 || args[0] != "hook" || args[1] != "run" {
		return a.command()
	}
	top := a.topCommand()
	top.CompletionOptions.DisableDefaultCmd = true
	top.AddCommand(a.hookCommand())
	return top
}

func (a *app) topCommand() *cobra.Command {
	cobra.MousetrapHelpText = ""
	cobra.EnableCommandSorting = false
	top := a.scanCommand()
	top.Use = "linkscan [PATH...]"
	top.Version = programVersion()
	top.SilenceErrors = true
	top.SilenceUsage = true
	top.Short = "Find the links in a tree, and restore without going through one"
	top.Long = `linkscan finds every symlink, hard-link group, junction and reparse point. It says
before a restore what is unsafe, restores without going through a link, and names
each path that it skips, with the reason.

Without a command it scans. Write ./check for a folder that is named like a command.

Exit status: 0 complete; 1 something was skipped or found; 2 trouble.`
	top.Example = `  linkscan --hardlinks           files with several names, and how many lie outside
  linkscan audit ../backup       what a restore would change and skip
  linkscan restore ../backup     do it; "linkscan undo" takes it back
  linkscan check                 fail if a link breaks the project's rules`
	a.addCommonFlags(top)
	top.PersistentPreRunE = a.start
	top.SetFlagErrorFunc(usageError)
	help := top.HelpFunc()
	top.SetHelpFunc(func(c *cobra.Command, args []string) {
		c.InheritedFlags().VisitAll(showAsSwitch)
		c.LocalFlags().VisitAll(showAsSwitch)
		help(c, args)
	})
	return top
}

func (a *app) addCommonFlags(top *cobra.Command) {
	a.color = choice{"auto", []string{"auto", "always", "never"}}
	flags := top.PersistentFlags()
	flags.StringVarP(&a.dir, "directory", "C", "", "run as if started in `DIR`, and make it the tree's root")
	flags.BoolVar(&a.json, "json", false, "print one JSON object")
	flags.Var(&a.color, "color", "when to use colour; auto heeds NO_COLOR")
	_ = top.MarkPersistentFlagDirname("directory") // the flag exists
	a.color.complete(top, "color")
}

// start runs before every command, once its flags are read.
func (a *app) start(c *cobra.Command, _ []string) error {
	a.openPrinters()
	if err := refuseEmptyFlags(c); err != nil {
		return err
	}
	// Catching signals takes a third of the start-up, so it is left out where dying is clean.
	if a.log.Terminal || c.Annotations[leavesNothing] == "" {
		a.ctx = catchSignals()
	}
	a.ctx = walk.AllowMoreThreads(a.ctx)
	if a.dir == "" {
		return nil
	}
	if err := os.Chdir(a.dir); err != nil {
		return fmt.Errorf("-C %s: %w", a.dir, platform.Cause(err))
	}
	return nil
}

func addGroup(top *cobra.Command, title string, commands ...*cobra.Command) {
	top.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, c := range commands {
		c.GroupID = title
		top.AddCommand(c)
	}
}

// showAsSwitch keeps pflag from listing a switch as --name[=true|false].
func showAsSwitch(f *pflag.Flag) {
	if f.Value.Type() == "bool" {
		f.Value = struct{ pflag.Value }{f.Value}
		f.NoOptDefVal = ""
	}
}
