#nullable enable
using UnityEngine;

namespace Twinstep
{
    /// <summary>For web builds, where Unity keeps PlayerPrefs in the browser's IndexedDB.</summary>
    public sealed class PlayerPrefsStorage : IStorage
    {
        readonly string prefix;

        public PlayerPrefsStorage(string environment) => prefix = environment + ".";

        public string? Load(string name) => PlayerPrefs.HasKey(prefix + name) ? PlayerPrefs.GetString(prefix + name) : null;

        public void Save(string name, string text)
        {
            PlayerPrefs.SetString(prefix + name, text);
            PlayerPrefs.Save();
        }
    }
}
