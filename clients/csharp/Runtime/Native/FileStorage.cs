#nullable enable
using System.IO;
using System.Text;

namespace Twinstep
{
    /// <summary>A file for each name, flushed to the disk and then swapped in whole.</summary>
    public sealed class FileStorage : IStorage
    {
        readonly string folder;

        public FileStorage(string folder) => this.folder = folder;

        public string? Load(string name) => File.Exists(PathOf(name)) ? File.ReadAllText(PathOf(name)) : null;

        public void Save(string name, string text)
        {
            Directory.CreateDirectory(folder);
            var path = PathOf(name);
            var draft = path + ".new";
            using (var file = File.Create(draft))
            {
                var bytes = Encoding.UTF8.GetBytes(text);
                file.Write(bytes, 0, bytes.Length);
                file.Flush(flushToDisk: true);
            }
            if (File.Exists(path)) File.Replace(draft, path, null);
            else File.Move(draft, path);
        }

        string PathOf(string name) => Path.Combine(folder, name + ".json");
    }
}
