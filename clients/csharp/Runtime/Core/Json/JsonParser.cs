#nullable enable
using System;
using System.Collections.Generic;
using System.Globalization;
using System.Text;

namespace Twinstep
{
    /// <summary>Reads RFC 8259 strictly, so that half of a reply is never taken for a whole one.</summary>
    sealed class JsonParser
    {
        // A stack overflow cannot be caught.
        const int MaxDepth = 256;

        readonly string text;
        int at;

        public JsonParser(string text) => this.text = text;

        public Json ReadDocument()
        {
            var value = ReadValue(0);
            SkipSpace();
            return at == text.Length ? value : throw Expected("the end");
        }

        Json ReadValue(int depth)
        {
            if (depth > MaxDepth) throw Expected("less nesting");
            SkipSpace();
            if (Take("{")) return Json.Object(ReadUntil("}", () => ReadField(depth + 1)));
            if (Take("[")) return Json.Array(ReadUntil("]", () => ReadValue(depth + 1)));
            if (Take("\"")) return Json.Of(ReadRestOfString());
            if (Take("true")) return Json.Of(true);
            if (Take("false")) return Json.Of(false);
            return Take("null") ? Json.Null : ReadNumber();
        }

        List<T> ReadUntil<T>(string closer, Func<T> read)
        {
            var members = new List<T>();
            for (SkipSpace(); !Take(closer); SkipSpace())
            {
                if (members.Count > 0) Require(",");
                members.Add(read());
            }
            return members;
        }

        KeyValuePair<string, Json> ReadField(int depth)
        {
            Require("\"");
            var name = ReadRestOfString();
            Require(":");
            return new KeyValuePair<string, Json>(name, ReadValue(depth));
        }

        string ReadRestOfString()
        {
            var words = new StringBuilder();
            for (var letter = Next(); letter != '"'; letter = Next())
            {
                if (letter < ' ') throw Expected("an escape");
                words.Append(letter == '\\' ? ReadEscape() : letter);
            }
            return words.ToString();
        }

        char ReadEscape()
        {
            if (Take("u"))
            {
                var hex = new string(new[] { Next(), Next(), Next(), Next() });
                return (char)ushort.Parse(hex, NumberStyles.AllowHexSpecifier, CultureInfo.InvariantCulture);
            }
            var index = "\"\\/bfnrt".IndexOf(Next());
            return index >= 0 ? "\"\\/\b\f\n\r\t"[index] : throw Expected("an escape");
        }

        Json ReadNumber()
        {
            var start = at;
            Take("-");
            if (!Take("0")) RequireDigits();
            if (Take(".")) RequireDigits();
            if (Take("e") || Take("E"))
            {
                if (!Take("+")) Take("-");
                RequireDigits();
            }
            return Json.Number(text.Substring(start, at - start));
        }

        void RequireDigits()
        {
            var start = at;
            while (at < text.Length && text[at] >= '0' && text[at] <= '9') at++;
            if (at == start) throw Expected("a value");
        }

        void Require(string mark)
        {
            SkipSpace();
            if (!Take(mark)) throw Expected(mark);
        }

        bool Take(string word)
        {
            var found = string.CompareOrdinal(text, at, word, 0, word.Length) == 0;
            if (found) at += word.Length;
            return found;
        }

        char Next() => at < text.Length ? text[at++] : throw Expected("more");

        void SkipSpace()
        {
            while (at < text.Length && " \t\r\n".IndexOf(text[at]) >= 0) at++;
        }

        FormatException Expected(string what) => new FormatException($"not JSON: expected {what} at character {at}");
    }
}
