package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"sublet/internal/format/report"
	"sublet/internal/hub"
	"sublet/internal/hub/store"
	"sublet/internal/hubapi"
)

func newHubToken() *cobra.Command {
	cmd := parent("token", "Make, list and revoke the hub's tokens", newTokenCreate(), newTokenList(), newTokenRevoke())
	cmd.Example = "  sublet hub token create --role user --name ada > ada.token"
	return cmd
}

func newTokenCreate() *cobra.Command {
	var (
		stateDir, role string
		grant          hub.Grant
		enrol          bool
	)
	cmd := &cobra.Command{
		Use:   "create",
		Short: "Print a new token",
		Long: `create prints a token, once: the hub keeps only its hash. The name is a person's for
the roles user and admin, and the machine's for the role agent. With --enrol it is a
room's, and each machine that shows the token before it expires gets one of its own.`,
		Example: `  sublet hub token create --role user --name ada > ada.token
  sublet hub token create --role agent --name lab-07 > lab-07.token
  sublet hub token create --enrol --name lab --expires 8h > lab.token`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch grant.Role = hubapi.Role(role); {
			case enrol && (role == "" || grant.Role == hubapi.Agent):
				grant.Role = hubapi.Enrol
			case enrol:
				return usagef("--enrol makes agents, so it does not go with --role %s", role)
			case !slices.Contains([]hubapi.Role{hubapi.Agent, hubapi.User, hubapi.Admin}, grant.Role):
				return usagef("--role must be agent, user or admin; for a whole room of agents, use --enrol")
			}
			if grant.LacksAccount() {
				grant.Account = askAccount(cmd, grant.Name)
			}
			if err := grant.Check(); err != nil {
				return usageError{err}
			}
			return withNewFleet(cmd, stateDir, func(fleet *store.Fleet) error {
				roster, _ := fleet.Roster()
				if enrol && len(roster.Rooms) > 0 && !slices.ContainsFunc(roster.Rooms, func(r store.Room) bool { return r.Name == grant.Name }) {
					note(cmd, "There is no room %q yet. Machines that join with this token move to a new, private one; `sublet hub room` lists the others.", grant.Name)
				}
				secret, err := hub.Issue(fleet, grant, time.Now())
				if err == nil {
					_, err = fmt.Fprintln(cmd.OutOrStdout(), secret)
				}
				return err
			})
		},
	}
	hubDirFlag(cmd, &stateDir)
	cmd.Flags().StringVar(&role, "role", "", "the token's `role`: agent, user or admin")
	cmd.Flags().StringVar(&grant.Name, "name", "", "the `name` of the person, machine or room")
	cmd.Flags().BoolVar(&enrol, "enrol", false, "make a token with which any machine joins the room")
	cmd.Flags().StringVar(&grant.Account, "account", "", "the person's `account` in Slurm or HTCondor (default: their name)")
	durationFlag(cmd, &grant.Life, "expires", "the token ends after this long (default: never, or 24h with --enrol)")
	_ = cmd.MarkFlagRequired("name")
	return cmd
}

// askAccount returns "" if nobody is there to answer, or they have no account.
func askAccount(cmd *cobra.Command, name string) string {
	note(cmd, "%q cannot be an account in Slurm or HTCondor. With no --account, their reservations keep no other jobs off.", name)
	account, _ := ask(cmd, "Their account, or nothing to go without: ")
	return account
}

type listedToken struct {
	ID      int64     `json:"id"`
	Role    string    `json:"role"`
	Name    string    `json:"name"`
	Account string    `json:"account,omitempty"`
	Valid   bool      `json:"valid"`
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires,omitzero"`
	Revoked time.Time `json:"revoked,omitzero"`
}

func (t listedToken) standing() string {
	const layout = "2006-01-02 15:04"
	switch {
	case !t.Revoked.IsZero():
		return "revoked " + t.Revoked.Format(layout)
	case !t.Valid:
		return "expired " + t.Expires.Format(layout)
	case !t.Expires.IsZero():
		return "valid until " + t.Expires.Format(layout)
	default:
		return "valid"
	}
}

func newTokenList() *cobra.Command {
	var (
		stateDir string
		out      output
	)
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the tokens, without their secrets",
		Example: "  sublet hub token list",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return withFleet(cmd, stateDir, func(fleet *store.Fleet) error {
				tokens, err := fleet.Tokens()
				if err != nil {
					return err
				}
				result := struct {
					Tokens []listedToken `json:"tokens"`
				}{[]listedToken{}}
				table := report.Table{{"id", "role", "name", "account", "made", "state"}}
				for _, t := range tokens {
					listed := listedToken{t.ID, t.Role, t.Name, t.Account, t.Valid(time.Now()), t.Created, t.Expires, t.Revoked}
					result.Tokens = append(result.Tokens, listed)
					table.Add(strconv.FormatInt(t.ID, 10), t.Role, t.Name, t.Account, t.Created.Format(time.DateOnly), listed.standing())
				}
				return out.print(cmd, result, table.Write)
			})
		},
	}
	hubDirFlag(cmd, &stateDir)
	out.register(cmd)
	return cmd
}

func newTokenRevoke() *cobra.Command {
	var stateDir, name string
	cmd := &cobra.Command{
		Use:     "revoke [ID]",
		Short:   "End a token, and the browser sessions made with it",
		Example: "  sublet hub token revoke 7\n  sublet hub token revoke --name ada",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if (len(args) == 0) == (name == "") {
				return usagef("give either a token's id, from `sublet hub token list`, or --name")
			}
			chosen := func(t store.Token) bool { return t.Name == name || slices.Contains(args, strconv.FormatInt(t.ID, 10)) }
			return withFleet(cmd, stateDir, func(fleet *store.Fleet) error { return revoke(cmd.OutOrStdout(), fleet, chosen) })
		},
	}
	hubDirFlag(cmd, &stateDir)
	cmd.Flags().StringVar(&name, "name", "", "revoke every token with this `name`")
	return cmd
}

func revoke(w io.Writer, fleet *store.Fleet, chosen func(store.Token) bool) error {
	tokens, err := fleet.Tokens()
	if err == nil && !slices.ContainsFunc(tokens, chosen) {
		return errors.New("there is no such token; `sublet hub token list` shows their ids, and their names, which go after --name")
	}
	for _, t := range tokens {
		if !chosen(t) {
			continue
		}
		if err := fleet.Revoke(t.ID, time.Now()); err != nil {
			return err
		}
		fmt.Fprintf(w, "Revoked token %d, of the %s %s.\n", t.ID, t.Role, t.Name)
	}
	return err
}
