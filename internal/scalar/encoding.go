package scalar

import (
	"bytes"
	"crypto/md5"
	"crypto/rand"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/eventflux-go/eventflux/vec"
	"github.com/eventflux-go/eventflux/vec/text"
)

func encodingFunctions() []*Function {
	const data = "s STRING|BYTES -> STRING"
	digest := func(name, result string, create func() hash.Hash) *Function {
		return define(name, fmt.Sprintf("The %s digest, in lower-case hexadecimal.", strings.ToUpper(name)),
			fmt.Sprintf("left(%s('abc'), 8) => %s", name, result), form{data, hashing(create)})
	}
	digits := func(base int) impl {
		return writes(func(dst []byte, r row) []byte { return strconv.AppendUint(dst, r.bits(), base) }).with(plain)
	}
	inCapitals := func(b *binding) {
		b.then(func(c *Call) {
			for _, row := range c.Sel {
				capitals := vec.ViewBytes(c.Out.Strings[row]) // which this call has just written
				for i, digit := range capitals {
					capitals[i] = digit &^ (digit >> 1 & 0x20)
				}
			}
		})
	}
	hexadecimal, base64s := codecs["hex"], codecs["base64"]
	return []*Function{
		digest("md5", "90015098", md5.New),
		digest("sha1", "a9993e36", sha1.New),
		digest("sha224", "23097d22", sha256.New224),
		digest("sha256", "ba7816bf", sha256.New),
		digest("sha384", "cb00753f", sha512.New384),
		digest("sha512", "ddaf35a1", sha512.New),
		define("sha2", "The SHA-2 digest of 224, 256, 384 or 512 bits.", "sha2('abc', 256) = sha256('abc') => true",
			form{"s STRING|BYTES, bits BIGINT -> STRING", func(b *binding) error {
				bits, _ := constant[int64](b, 1)
				create := map[int64]func() hash.Hash{
					224: sha256.New224, 256: sha256.New, 384: sha512.New384, 512: sha512.New,
				}[bits]
				if create == nil {
					return errors.New("bits must be the constant 224, 256, 384 or 512")
				}
				return hashing(create)(b)
			}}),
		define("crc32", "The CRC-32 (IEEE) checksum.", "crc32('abc') => 891568578",
			form{"s STRING|BYTES -> BIGINT", computes(func(r row) int64 { return int64(crc32.ChecksumIEEE(r.data())) })}),
		define("to_hex", "An integer, or the bytes of a text, in lower-case hexadecimal.", "to_hex(255) => ff",
			form{"n INTEGER -> STRING", digits(16)}, form{data, hexadecimal.encoder()}),
		define("hex", "Like `to_hex`, in upper case.", "hex('jk') => 6A6B",
			form{"n INTEGER -> STRING", digits(16).with(inCapitals)}, form{data, hexadecimal.encoder().with(inCapitals)}),
		define("unhex, from_hex", "The bytes that hexadecimal digits spell.", "unhex('6a6B') => jk",
			form{"s STRING -> BYTES", hexadecimal.decoder()}),
		define("bin, to_bin", "An integer in binary.", "bin(12) => 1100", form{"n INTEGER -> STRING", digits(2)}),
		define("to_base64", "The bytes in base64.", "to_base64('hi') => aGk=", form{data, base64s.encoder()}),
		define("from_base64", "The text that base64 spells. For other bytes use `decode`.", "from_base64('aGk=') => hi",
			form{"s STRING -> STRING", base64s.decoder().with(mustBeText)}),
		define("encode", "The bytes as text in `'hex'` or `'base64'`; or, with `'UTF-8'`, the BYTES of a text.",
			"encode('hi', 'hex') => 6869", form{"s STRING|BYTES, format STRING -> STRING", coding(true)}),
		define("decode", "The inverse of `encode`.", "decode('aGk=', 'base64') => hi",
			form{"s STRING|BYTES, format STRING -> BYTES", coding(false)}),
		define("uuid, gen_random_uuid", "A new random UUID.", "length(uuid()) => 36",
			form{"-> STRING", writes(appendUUID).with(plain).with(volatile)}),
	}
}

// data returns the bytes of the first argument.
func (r row) data() []byte { return vec.ViewBytes(r.text(0)) }

func hashing(create func() hash.Hash) impl {
	return fresh(func() Kernel {
		h, sum := create(), []byte(nil)
		return writingKernel(func(dst []byte, r row) ([]byte, error) {
			h.Reset()
			h.Write(r.data())
			sum = h.Sum(sum[:0])
			return hex.AppendEncode(dst, sum), nil
		})
	}).with(plain)
}

// codec spells bytes as text.
type codec struct {
	name   string
	encode func(dst, src []byte) []byte
	decode func(dst, src []byte) ([]byte, error)
}

var codecs = map[string]codec{
	"hex": {"hexadecimal", hex.AppendEncode, hex.AppendDecode},
	"base64": {"base64", base64.StdEncoding.AppendEncode, func(dst, src []byte) ([]byte, error) {
		return base64.RawStdEncoding.AppendDecode(dst, bytes.TrimRight(src, "=\r\n"))
	}},
	"utf-8": {},
	"utf8":  {},
}

func (c codec) encoder() impl {
	return writes(func(dst []byte, r row) []byte { return c.encode(dst, r.data()) }).with(plain)
}

func (c codec) decoder() impl {
	return triesWriting(func(dst []byte, r row) ([]byte, error) {
		dst, err := c.decode(dst, r.data())
		if err != nil {
			return nil, fmt.Errorf("%s is not %s", text.Quote(r.text(0)), c.name)
		}
		return dst, nil
	})
}

// mustBeText fails the results that are not UTF-8.
func mustBeText(b *binding) {
	b.Fallible = true
	b.then(func(c *Call) {
		failWhere(c, func(r row) error {
			if !utf8.ValidString(c.Out.Strings[r.at]) {
				return fmt.Errorf("%s does not decode to UTF-8 text", text.Quote(r.text(0)))
			}
			return nil
		})
	})
}

// coding implements encode and decode, which take a spelling in PostgreSQL and a character set in Flink.
// The two go opposite ways between text and bytes, so the format must be a constant.
func coding(encode bool) impl {
	return func(b *binding) error {
		format, known := constant[string](b, 1)
		c, err := oneOf("format", format, codecs)
		switch {
		case !known:
			return errors.New("the format must be a constant, such as 'hex'")
		case err != nil:
			return err
		case c.name != "" && encode:
			return c.encoder()(b)
		case c.name != "":
			return c.decoder()(b)
		case encode:
			b.Result = vec.Bytes.Type()
			return b.use(copyFirst)
		}
		b.Result = vec.String.Type()
		return parseText(b)
	}
}

func appendUUID(dst []byte, _ row) []byte {
	var id [16]byte
	rand.Read(id[:])
	id[6], id[8] = id[6]&0x0F|0x40, id[8]&0x3F|0x80 // version 4, variant 1
	dst = hex.AppendEncode(dst, id[:4])
	for _, part := range [...][]byte{id[4:6], id[6:8], id[8:10], id[10:]} {
		dst = hex.AppendEncode(append(dst, '-'), part)
	}
	return dst
}
