package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"filippo.io/age"
	"filippo.io/age/armor"

	"github.com/eventflux-go/eventflux/vfs"
)

// Key encrypts and opens configuration files. Key and file are in age's own versioned formats, so the
// age tool reads and writes them too.
type Key struct{ identities []age.Identity }

// NewKey returns the text of a new key file.
func NewKey() ([]byte, error) {
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		return nil, err
	}
	return fmt.Appendf(nil, "# public key: %v\n%v\n", identity.Recipient(), identity), nil
}

// ReadKey reads a key file.
func ReadKey(fsys vfs.FS, name string) (*Key, error) {
	data, err := readLimited(fsys, name)
	if err != nil {
		return nil, err
	}
	identities, err := age.ParseIdentities(bytes.NewReader(bytes.TrimPrefix(data, []byte(bom))))
	if err != nil { // the cause may quote the file
		return nil, fmt.Errorf("%s is not a key file; `eventflux config keygen` makes one", name)
	}
	return &Key{identities}, nil
}

// Encrypt returns text that any identity in the key file opens.
func (k *Key) Encrypt(plain []byte) ([]byte, error) {
	if encrypted(plain) {
		return nil, errors.New("it is encrypted already")
	}
	var recipients []age.Recipient
	for _, identity := range k.identities {
		switch identity := identity.(type) {
		case *age.X25519Identity:
			recipients = append(recipients, identity.Recipient())
		case *age.HybridIdentity:
			recipients = append(recipients, identity.Recipient())
		}
	}
	var out bytes.Buffer
	armored := armor.NewWriter(&out)
	w, err := age.Encrypt(armored, recipients...)
	if err != nil {
		return nil, err
	}
	_, err = w.Write(plain)
	err = errors.Join(err, w.Close(), armored.Close())
	return out.Bytes(), err
}

// Decrypt opens what [Key.Encrypt] or the age tool wrote.
func (k *Key) Decrypt(sealed []byte) ([]byte, error) {
	if !encrypted(sealed) {
		return nil, errors.New("it is not encrypted")
	}
	var in io.Reader = bytes.NewReader(sealed)
	if !bytes.HasPrefix(sealed, []byte(binaryHeader)) {
		in = armor.NewReader(bytes.NewReader(trimStart(sealed)))
	}
	r, err := age.Decrypt(in, k.identities...)
	if _, ok := errors.AsType[*age.NoIdentityMatchError](err); ok {
		return nil, errors.New("it was encrypted with another key")
	}
	var plain []byte
	if err == nil {
		plain, err = io.ReadAll(r)
	}
	if err != nil {
		return nil, fmt.Errorf("it is damaged: %w", err)
	}
	return plain, nil
}

const binaryHeader = "age-encryption.org/"

func encrypted(data []byte) bool {
	return bytes.HasPrefix(data, []byte(binaryHeader)) || bytes.HasPrefix(trimStart(data), []byte(armor.Header))
}

func trimStart(data []byte) []byte { return bytes.TrimLeft(data, bom+" \t\r\n") }
