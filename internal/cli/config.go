package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/eventflux-go/eventflux/internal/config"
	"github.com/eventflux-go/eventflux/internal/engine"
	"github.com/eventflux-go/eventflux/vfs"
)

type configCommands struct {
	Validate validateCommand `cmd:"" help:"Check an app's SQL and configuration without running it."`
	Show     showCommand     `cmd:"" aliases:"list" help:"Show the merged configuration, defaults included, as YAML."`
	Keygen   keygenCommand   `cmd:"" help:"Make a key for encrypting configuration."`
	Encrypt  encryptCommand  `cmd:"" help:"Encrypt a configuration file."`
	Decrypt  decryptCommand  `cmd:"" help:"Print an encrypted configuration file."`
}

type validateCommand struct {
	appFlags `embed:""`

	Connect bool `help:"Also connect to every source and sink. No row is read or written."`
}

func (c *validateCommand) Run(ctx context.Context) error {
	a, err := c.compile(ctx, nil)
	if err != nil {
		return err
	}
	out := newConsole(a.Config.Redact)
	if c.Connect {
		if err := a.Engine(engine.Options{Env: environment(out)}).Check(ctx); err != nil {
			return redact(a, err)
		}
	}
	out.println("The app is valid.")
	return nil
}

type showCommand struct {
	appFlags `embed:""`

	Stream      []string `placeholder:"NAME" help:"Show only this stream or table. Repeat it for more."`
	Origin      bool     `help:"Say which layer, file and line each value comes from."`
	ShowSecrets bool     `help:"Print secrets in place of ****."`
}

func (c *showCommand) Run(ctx context.Context) error {
	a, err := c.compile(ctx, nil)
	if err != nil {
		return err
	}
	if c.ShowSecrets {
		fmt.Fprintln(os.Stderr, "warning: this output shows secrets; keep it out of logs and version control")
	}
	return a.Config.Show(os.Stdout, config.View{Streams: c.Stream, Origin: c.Origin, Secrets: c.ShowSecrets})
}

type keygenCommand struct {
	File    string `arg:"" optional:"" help:"Where to write the key (default: standard output). It must not exist."`
	KeyFile string `aliases:"output" short:"o" placeholder:"FILE" help:"The same as the argument."`
}

func (c *keygenCommand) Run() error {
	if c.File != "" && c.KeyFile != "" {
		return usageError{errors.New("name the key file once")}
	}
	key, err := config.NewKey()
	if err != nil {
		return err
	}
	name := c.File + c.KeyFile
	if err = emit(name, key); err == nil && name != "" {
		fmt.Fprintf(os.Stderr,
			"Wrote %s. Keep it out of version control, and keep a copy: nothing else opens what it encrypts.\n", name)
	}
	return err
}

// cryptFlags name a configuration file and its key.
type cryptFlags struct {
	File    string `arg:"" help:"The configuration file."`
	KeyFile string `required:"" env:"EVENTFLUX_APPLICATION_KEY_FILE" placeholder:"FILE" help:"The key, from config keygen."`
}

func (f *cryptFlags) apply(verb string, crypt func(*config.Key, []byte) ([]byte, error)) ([]byte, error) {
	key, err := config.ReadKey(vfs.OS{}, f.KeyFile)
	if err != nil {
		return nil, usageError{err}
	}
	data, err := os.ReadFile(f.File)
	if err == nil {
		data, err = crypt(key, data)
	}
	if err != nil {
		return nil, usageError{fmt.Errorf("cannot %s %s: %w", verb, f.File, err)}
	}
	return data, nil
}

type encryptCommand struct {
	cryptFlags `embed:""`

	Output string `short:"o" placeholder:"FILE" help:"Where to write it (default: NAME.encrypted.toml for NAME.toml)."`
}

func (c *encryptCommand) Run() error {
	sealed, err := c.apply("encrypt", (*config.Key).Encrypt)
	if err != nil {
		return err
	}
	name := c.Output
	if extension := filepath.Ext(c.File); name == "" {
		name = strings.TrimSuffix(c.File, extension) + ".encrypted" + extension
	}
	// An earlier encryption is replaced, but only if this key opens it, so that no other file is lost.
	if _, err = (&cryptFlags{name, c.KeyFile}).apply("decrypt", (*config.Key).Decrypt); err == nil {
		err = vfs.ReplaceFile(vfs.OS{}, name, sealed)
	} else {
		err = createFile(name, sealed, 0o644)
	}
	if err == nil {
		fmt.Fprintf(os.Stderr, "Wrote %s. %s is still plain text; delete it when you no longer need it.\n", name, c.File)
	}
	return err
}

type decryptCommand struct {
	cryptFlags `embed:""`

	Output string `short:"o" placeholder:"FILE" help:"Write it to a new file that only you can read."`
}

func (c *decryptCommand) Run() error {
	plain, err := c.apply("decrypt", (*config.Key).Decrypt)
	if err != nil {
		return err
	}
	return emit(c.Output, plain)
}

// emit writes secret data to a new private file, or to standard output if there is no name.
func emit(name string, data []byte) error {
	if name != "" {
		return createFile(name, data, 0o600)
	}
	_, err := os.Stdout.Write(data)
	return err
}

// createFile durably writes a file that does not exist yet.
func createFile(name string, data []byte, mode fs.FileMode) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists already; remove it or choose another name", name)
	} else if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Sync(), file.Close())
}
