#nullable enable
using System;
using Twinstep.Models;

namespace Twinstep
{
    /// <summary>One saved request, and its answer once there is one. It keeps fields that it does not know.</summary>
    sealed class JournalEntry
    {
        public const string OrdersPath = "/v1/orders";

        // The server remembers a key for 30 days. After that, a repeat would be a second purchase.
        static readonly TimeSpan KeyLifetime = TimeSpan.FromDays(29);

        public JournalEntry(Json saved)
        {
            Saved = saved;
            Key = saved["key"].AsString();
            Path = saved["path"].AsString();
            SavedAtS = saved["saved_at_s"].AsLong();
            Outcome = ReadOutcome();
        }

        public Json Saved { get; }
        public string Key { get; }
        public string Path { get; }
        public Json Body => Saved["body"];

        /// <summary>Null until it is settled.</summary>
        public Outcome? Outcome { get; }

        /// <summary>The server credits an order once for good, whatever its key.</summary>
        public bool IsOrder => Path == OrdersPath;

        long SavedAtS { get; }

        public static JournalEntry Create(string path, Json body, DateTimeOffset now) => new JournalEntry(Json.Object(
            ("key", Json.Of(Guid.NewGuid().ToString())),
            ("path", Json.Of(path)),
            ("body", body),
            ("saved_at_s", Json.Of(now.ToUnixTimeSeconds()))));

        public bool HasLapsed(DateTimeOffset now) => !IsOrder && now.ToUnixTimeSeconds() - SavedAtS > KeyLifetime.TotalSeconds;

        public JournalEntry SettledBy(TransactionView final) => new JournalEntry(Saved.With("transaction", final.Raw));

        public JournalEntry SettledBy(RejectedException rejection) =>
            new JournalEntry(Saved.With("code", Json.Of(rejection.Code)).With("detail", Json.Of(rejection.Message)));

        Outcome? ReadOutcome()
        {
            try
            {
                if (!Saved["code"].IsNull) return new Rejected(this, Saved["code"].AsString(), Saved["detail"].AsString());
                if (Saved["transaction"].IsNull) return null;
                var transaction = new TransactionView(Saved["transaction"]);
                return transaction.Status == "completed" ? new Completed(this, transaction) : (Outcome)new Refused(this, transaction);
            }
            catch (FormatException)
            {
                return null; // An earlier release's answer may lack a field. A repeat gets it whole.
            }
        }
    }
}
