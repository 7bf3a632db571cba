package main

import (
	"github.com/spf13/cobra"

	"github.com/qvdelta/qvdelta/internal/config"
	"github.com/qvdelta/qvdelta/internal/runner"
	"github.com/qvdelta/qvdelta/producer"
)

func init() { commands = append(commands, produceCommand) }

func produceCommand(g *globals) *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "produce",
		Short: "Find the objects that changed in the database, and publish them",
		Long: `Find the objects that changed in each table and publish them, every produce_every,
until Ctrl-C. A second producer for a table stands by, and takes over if the first stops.`,
		Example: `  qvdelta produce
  qvdelta produce --once --full --table ORDERS`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return flags.run(cmd, g, config.NeedDatabase, runner.Runner{Produce: &producer.Options{Full: flags.full}})
		},
	}
	flags.register(cmd, "publish every object from the database, as a new stream")
	return cmd
}
