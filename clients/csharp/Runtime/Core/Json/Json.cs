#nullable enable
using System;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;
using System.Text;

namespace Twinstep
{
    /// <summary>
    /// A JSON value. A number keeps its digits, so no amount passes through a double.
    /// Reading a value as what it is not throws FormatException.
    /// </summary>
    public sealed class Json
    {
        public static readonly Json Null = new Json(null);

        static readonly CultureInfo Invariant = CultureInfo.InvariantCulture;

        readonly object? value;

        Json(object? value) => this.value = value;

        public bool IsNull => value == null;

        /// <summary>An object's field, or Null if it has no such field.</summary>
        public Json this[string name] => Fields.TryGetValue(name, out var field) ? field : Null;

        public IReadOnlyDictionary<string, Json> Fields =>
            value as Dictionary<string, Json> ?? throw Mismatch("an object");

        public IReadOnlyList<Json> Items => value as List<Json> ?? throw Mismatch("an array");

        public static Json Parse(string text) => new JsonParser(text).ReadDocument();

        public static Json Of(string? text) => new Json(text);

        public static Json Of(bool? flag) => new Json(flag);

        public static Json Of(long? number) => number is long n ? Number(n.ToString(Invariant)) : Null;

        public static Json Array(IEnumerable<Json> items) => new Json(items.ToList());

        /// <summary>Of two fields with one name, the later stands.</summary>
        public static Json Object(IEnumerable<KeyValuePair<string, Json>> fields)
        {
            var byName = new Dictionary<string, Json>();
            foreach (var field in fields) byName[field.Key] = field.Value;
            return new Json(byName);
        }

        /// <summary>It leaves out the fields that are Null.</summary>
        public static Json Object(params (string Name, Json Value)[] fields) =>
            new Json(fields.Where(f => !f.Value.IsNull).ToDictionary(f => f.Name, f => f.Value));

        internal static Json Number(string digits) => new Json(new Digits(digits));

        internal static Json Of<T>(IReadOnlyDictionary<string, T>? map, Func<T, Json> write) =>
            new Json(map?.ToDictionary(field => field.Key, field => write(field.Value)));

        internal static Json Of<T>(IReadOnlyList<T>? list, Func<T, Json> write) =>
            new Json(list?.Select(write).ToList());

        public string AsString() => value as string ?? throw Mismatch("a string");

        public bool AsBool() => value as bool? ?? throw Mismatch("true or false");

        public long AsLong() =>
            long.TryParse((value as Digits)?.Text, NumberStyles.AllowLeadingSign, Invariant, out var number)
                ? number
                : throw Mismatch("a 64-bit integer");

        public double AsDouble() =>
            double.TryParse((value as Digits)?.Text, NumberStyles.Float, Invariant, out var number)
                ? number
                : throw Mismatch("a number");

        public DateTimeOffset AsTime() =>
            DateTimeOffset.Parse(AsString(), Invariant, DateTimeStyles.AssumeUniversal);

        public IReadOnlyList<T> AsList<T>(Func<Json, T> read) => Items.Select(read).ToList();

        public IReadOnlyDictionary<string, T> AsMap<T>(Func<Json, T> read) =>
            Fields.ToDictionary(field => field.Key, field => read(field.Value));

        internal Json With(string name, Json field) =>
            Object(Fields.Append(new KeyValuePair<string, Json>(name, field)));

        /// <summary>The JSON text, in ASCII, which no storage or transport can spoil.</summary>
        public override string ToString() => WriteTo(new StringBuilder()).ToString();

        StringBuilder WriteTo(StringBuilder text)
        {
            var separator = "";
            switch (value)
            {
                case Dictionary<string, Json> fields:
                    text.Append('{');
                    foreach (var field in fields)
                    {
                        field.Value.WriteTo(Quote(field.Key, text.Append(separator)).Append(':'));
                        separator = ",";
                    }
                    return text.Append('}');
                case List<Json> items:
                    text.Append('[');
                    foreach (var item in items)
                    {
                        item.WriteTo(text.Append(separator));
                        separator = ",";
                    }
                    return text.Append(']');
                case string words: return Quote(words, text);
                case Digits digits: return text.Append(digits.Text);
                case bool flag: return text.Append(flag ? "true" : "false");
                default: return text.Append("null");
            }
        }

        static StringBuilder Quote(string words, StringBuilder text)
        {
            text.Append('"');
            foreach (var letter in words)
            {
                if (letter == '"' || letter == '\\') text.Append('\\').Append(letter);
                else if (letter >= ' ' && letter <= '~') text.Append(letter);
                else text.Append("\\u").Append(((int)letter).ToString("x4", Invariant));
            }
            return text.Append('"');
        }

        FormatException Mismatch(string expected)
        {
            var found = ToString();
            return new FormatException($"expected {expected}, and found {found.Substring(0, Math.Min(found.Length, 60))}");
        }

        sealed class Digits
        {
            public readonly string Text;

            public Digits(string text) => Text = text;
        }
    }
}
