#nullable enable
using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading.Tasks;
using Twinstep.Models;

namespace Twinstep
{
    /// <summary>Takes each request from saved, to settled, to acknowledged.</summary>
    sealed class Transactions
    {
        // The server gives these before it looks for the key, so they say nothing of an earlier try.
        // Any other rejection holds for every try under that key.
        static readonly string[] EarlyCodes =
        {
            RejectedException.InvalidToken, "rate_limited", "overloaded", "not_found", "method_not_allowed",
        };

        readonly Connection connection;
        readonly Journal journal;
        readonly Platform platform;
        readonly Dictionary<string, Task<Outcome>> inFlight = new Dictionary<string, Task<Outcome>>();

        public Transactions(Connection connection, Journal journal, Platform platform)
        {
            this.connection = connection;
            this.journal = journal;
            this.platform = platform;
        }

        public bool AnyUnknown => journal.Load().Any(entry => entry.Outcome == null && !inFlight.ContainsKey(entry.Key));

        public Task<Outcome> Start(string path, Json body, TimeSpan deadline)
        {
            var entry = JournalEntry.Create(path, body, platform.Clock.UtcNow);
            if (entry.IsOrder && FindOrder(body) is JournalEntry earlier)
            {
                // A store hands an order over until it is finished. One that was turned away may since have been paid.
                if (earlier.Outcome == null || earlier.Outcome is Completed) return Continue(earlier, deadline);
                journal.Remove(earlier.Key);
            }
            journal.Add(entry);
            return Track(entry, new Effort(deadline));
        }

        public async Task<IReadOnlyList<Outcome>> Resume(TimeSpan deadline)
        {
            // A call that is under way hands its outcome over itself.
            var idle = journal.Load().Where(entry => !inFlight.ContainsKey(entry.Key)).ToList();
            var outcomes = await Task.WhenAll(idle.Select(entry => Continue(entry, deadline)));
            // While it waited for the slowest, other calls may have settled or acknowledged the rest.
            var waiting = journal.Load().ToDictionary(entry => entry.Key);
            return outcomes.Where(o => waiting.ContainsKey(o.Key)).Select(o => waiting[o.Key].Outcome ?? o).ToList();
        }

        public void Acknowledge(string key)
        {
            var entry = journal.Find(key);
            if (entry != null && (entry.Outcome != null || entry.HasLapsed(platform.Clock.UtcNow))) journal.Remove(key);
        }

        JournalEntry? FindOrder(Json body) => journal.Load().Find(entry => entry.IsOrder && entry.Body.ToString() == body.ToString());

        async Task<Outcome> Continue(JournalEntry entry, TimeSpan deadline)
        {
            if (entry.Outcome != null) return entry.Outcome;
            if (inFlight.TryGetValue(entry.Key, out var underWay)) return await underWay;
            if (entry.HasLapsed(platform.Clock.UtcNow)) return new Unknown(entry, "it is too old to repeat safely", hasLapsed: true);
            return await Track(entry, new Effort(deadline) { MayHaveStarted = true });
        }

        async Task<Outcome> Track(JournalEntry entry, Effort effort)
        {
            try
            {
                return await (inFlight[entry.Key] = Settle(entry, effort));
            }
            finally
            {
                inFlight.Remove(entry.Key);
            }
        }

        async Task<Outcome> Settle(JournalEntry entry, Effort effort)
        {
            TransactionView? transaction = null;
            try
            {
                transaction = await connection.Ask("POST", entry.Path, entry.Body, entry.Key, Read, effort);
                while (transaction.Status != "completed" && transaction.Status != "refused")
                {
                    await connection.Pause(effort, "it is still pending");
                    var location = "/v1/transactions/" + Uri.EscapeDataString(transaction.Id);
                    transaction = await connection.Ask("GET", location, Json.Null, null, Read, effort);
                }
            }
            catch (RejectedException rejection) when (transaction == null)
            {
                return Reject(entry, rejection, effort);
            }
            catch (TwinstepException error)
            {
                return new Unknown(entry, error.Message);
            }
            var settled = entry.SettledBy(transaction);
            TrySave(settled); // If it is not saved, a repeat gets the same answer.
            return settled.Outcome!;
        }

        Outcome Reject(JournalEntry entry, RejectedException rejection, Effort effort)
        {
            var unknown = new Unknown(entry, $"{rejection.Code}: {rejection.Message}");
            if (effort.MayHaveStarted && EarlyCodes.Contains(rejection.Code)) return unknown;
            var settled = entry.SettledBy(rejection);
            // If it is not saved, it will be sent again, and might then be charged.
            return TrySave(settled) ? settled.Outcome! : unknown;
        }

        bool TrySave(JournalEntry entry)
        {
            try
            {
                journal.Replace(entry);
                return true;
            }
            catch (Exception error)
            {
                platform.Report(error);
                return false;
            }
        }

        static TransactionView Read(Json json) => new TransactionView(json);
    }
}
