package cli

import (
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"sublet/internal/cli/settings"
	"sublet/internal/format/report"
	"sublet/internal/format/requestlog"
	"sublet/internal/hub"
	"sublet/internal/hubapi"
	"sublet/internal/model/preload"
)

// addHubImages gives the hub command its settings for preloading, and `hub image`.
func addHubImages(cmd *cobra.Command, planning *preload.Settings) {
	flags := cmd.Flags()
	flags.StringVar(&planning.Policy, "preload", preload.Demand, "the `policy` that loads images in advance: "+strings.Join(preload.Policies(), ", "))
	flags.IntVar(&planning.Limit, "preload-limit", 0, "the most `machines` that hold an image which nobody has asked for (default: all)")
	flags.Float64Var(&planning.Budget, "preload-budget", preload.DefaultBudget, "demand: the most `loads` for each request")
	settings.Mark(flags, "preload", "preload-limit", "preload-budget")
	cmd.AddCommand(parent("image", "Keep the catalogue of images that users may reserve",
		"  sublet hub image add debian-13.qcow2 /srv/images/debian-13.qcow2\n  sublet hub image list",
		newHubImageAdd(), newHubImageList(), newHubImageRemove(), newHubImageRequests()))
}

func newHubImageAdd() *cobra.Command {
	var (
		size  string
		image hubapi.Image
	)
	cmd := &cobra.Command{
		Use:   "add NAME [SOURCE]",
		Short: "Add an image, or replace the one with its name",
		Long: `add lists an image. Its source is what the agents fetch: an absolute path that they can
read, an http or https URL, or whatever their load program takes. A path is read here for its
checksum and size, unless --sha256 is given. When the checksum changes, the copies that
nobody is using are erased.`,
		Example: `  sublet hub image add debian-13.qcow2 /srv/images/debian-13.qcow2
  sublet hub image add weights https://files.example.edu/weights.bin --sha256 "$(cut -c-64 weights.sha256)"
  sublet hub image add rstudio registry.example.edu/teaching/rstudio:4.5`,
		Args: cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			image.Name, image.Source = args[0], strings.Join(args[1:], "")
			if size != "" {
				if image.Size, err = parseSize("--size", size); err != nil {
					return err
				}
			}
			if image, err = hub.ExamineImage(image); err != nil {
				return invalidAsUsage(err)
			}
			if err := withNewAdmin(cmd, func(admin *hub.Admin) error { return admin.AddImage(image) }); err != nil {
				return err
			}
			if image.SHA256 == "" {
				note(cmd, "With no --sha256, only agents with the command driver can load it.")
			}
			return show(cmd, image, report.Table{{"The catalogue has " + image.Name + "."}}.Write)
		},
	}
	withJSON(cmd)
	cmd.Flags().StringVar(&image.SHA256, "sha256", "", "the image's `checksum`, as sha256sum prints it")
	cmd.Flags().StringVar(&size, "size", "", "the image's exact size in `bytes`")
	return cmd
}

// catalogueCommand returns a command below `hub image`. It takes a name if its use has one.
func catalogueCommand(use, short string, run func(*cobra.Command, *hub.Admin, []string) error) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Example: "  sublet hub image " + strings.Replace(use, "NAME", "debian-13.qcow2", 1),
		Args: cobra.ExactArgs(strings.Count(use, "NAME")), RunE: onHub(run),
	}
}

func newHubImageList() *cobra.Command {
	return withJSON(catalogueCommand("list", "List the images, with their load times and hit rates", func(cmd *cobra.Command, admin *hub.Admin, _ []string) error {
		listings, hits, err := admin.Images()
		if err != nil {
			return err
		}
		table := report.Table{{"image", "size", "SHA-256", "load time", "requests", "hit rate", "source"}}
		for _, l := range listings {
			table.Add(l.Name, sayImageSize(l), l.SHA256[:min(12, len(l.SHA256))], sayLoadTime(l), strconv.Itoa(l.Requests), sayHitRate(l.Hits), l.Source)
		}
		if len(listings) == 0 {
			table = report.Table{{"The catalogue is empty. Add to it with `sublet hub image add NAME SOURCE`."}}
		}
		return show(cmd, struct {
			hubapi.Hits
			Images []hubapi.Listing `json:"images"`
		}{hits, listings}, table.Write)
	}))
}

func newHubImageRemove() *cobra.Command {
	return catalogueCommand("remove NAME", "Remove an image, and have its copies erased", func(cmd *cobra.Command, admin *hub.Admin, args []string) error {
		if err := admin.RemoveImage(args[0]); err != nil {
			return err
		}
		note(cmd, "Removed %s. Each machine erases its copy when it is next lent.", args[0])
		return nil
	})
}

func newHubImageRequests() *cobra.Command {
	return catalogueCommand("requests", "Print the walk-in requests as a log for `preload simulate`", func(cmd *cobra.Command, admin *hub.Admin, _ []string) error {
		requests, err := admin.ImageRequests()
		if err != nil {
			return err
		}
		return requestlog.Write(cmd.OutOrStdout(), requests)
	})
}
