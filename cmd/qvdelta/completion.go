package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/qvdelta/qvdelta/internal/config"
)

var completeQVDs = cobra.FixedCompletions([]string{"qvd", "QVD"}, cobra.ShellCompDirectiveFilterFileExt)

// addCompletions completes each command's arguments by what its usage line calls them.
func addCompletions(root *cobra.Command) {
	_ = root.MarkPersistentFlagFilename("config", "yaml", "yml", "json") // these flags exist
	_ = root.RegisterFlagCompletionFunc("log-format", cobra.FixedCompletions([]string{"text", "json"}, cobra.ShellCompDirectiveNoFileComp))
	for _, cmd := range root.Commands() {
		switch {
		case cmd.ValidArgsFunction != nil:
		case strings.Contains(cmd.Use, "TABLE"):
			cmd.ValidArgsFunction = completeTables
		case strings.Contains(cmd.Use, "FILE"), strings.Contains(cmd.Use, ".qvd"):
			cmd.ValidArgsFunction = completeQVDs
		case !strings.Contains(cmd.Use, " "):
			cmd.ValidArgsFunction = cobra.NoFileCompletions
		}
	}
}

// completeTables offers the names in the configuration, and nothing if that cannot be read.
func completeTables(cmd *cobra.Command, _ []string, typed string) (found []string, _ cobra.ShellCompDirective) {
	if cfg, err := config.Load(cmd.Flag("config").Value.String(), 0); err == nil {
		for _, table := range cfg.Tables {
			if strings.HasPrefix(strings.ToLower(table.Name), strings.ToLower(typed)) {
				found = append(found, table.Name)
			}
		}
	}
	return found, cobra.ShellCompDirectiveNoFileComp
}
