#nullable enable
using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Security.Cryptography;
using System.Text;

namespace Twinstep
{
    /// <summary>
    /// One player's requests that are not yet acknowledged, oldest first.
    /// It caches nothing, so a client never overwrites what another of the same player has saved.
    /// </summary>
    sealed class Journal
    {
        const int Format = 1;
        const int MaxEntries = 1000;

        readonly Platform platform;
        readonly string name;

        public Journal(Platform platform, string player)
        {
            this.platform = platform;
            // An id may hold any character, and some file systems ignore case. SHA256.Create() uses reflection.
            using var sha = new SHA256Managed();
            name = "twinstep-" + BitConverter.ToString(sha.ComputeHash(Encoding.UTF8.GetBytes(player))).Replace("-", "");
        }

        public List<JournalEntry> Load()
        {
            var text = platform.Storage.Load(name);
            if (text == null) return new List<JournalEntry>();
            try
            {
                var saved = Json.Parse(text);
                if (saved["format"].AsLong() > Format)
                {
                    throw new NotSupportedException("A later release of Twinstep saved this player's requests. Update the game.");
                }
                return saved["requests"].AsList(request => new JournalEntry(request)).ToList();
            }
            catch (FormatException error)
            {
                // Left in place, it would stop this player from ever buying again.
                var copy = $"{name}-damaged-{Guid.NewGuid():N}";
                platform.Storage.Save(copy, text);
                Save(Enumerable.Empty<JournalEntry>());
                platform.Report(new InvalidDataException($"Twinstep's saved requests were unreadable, and are kept as {copy}.", error));
                return new List<JournalEntry>();
            }
        }

        public JournalEntry? Find(string key) => Load().Find(entry => entry.Key == key);

        public void Add(JournalEntry entry)
        {
            var entries = Load();
            if (entries.Count >= MaxEntries)
            {
                throw new InvalidOperationException($"{MaxEntries} outcomes are waiting. Call Resume, and Acknowledge each one.");
            }
            Save(entries.Append(entry));
        }

        public void Replace(JournalEntry entry) => Save(Load().Select(old => old.Key == entry.Key ? entry : old));

        public void Remove(string key) => Save(Load().Where(entry => entry.Key != key));

        void Save(IEnumerable<JournalEntry> entries)
        {
            var requests = Json.Array(entries.Select(entry => entry.Saved));
            platform.Storage.Save(name, Json.Object(("format", Json.Of(Format)), ("requests", requests)).ToString());
        }
    }
}
