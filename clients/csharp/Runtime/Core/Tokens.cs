#nullable enable
using System;
using System.Text;
using System.Threading;
using System.Threading.Tasks;

namespace Twinstep
{
    /// <summary>Holds one player's token, and never gives out another player's.</summary>
    sealed class Tokens
    {
        static readonly TimeSpan FetchTimeout = TimeSpan.FromSeconds(30);

        readonly string player;
        readonly Func<Task<string>> fetch;
        readonly IClock clock;
        readonly CancellationToken closed;
        Task<string>? current;

        public Tokens(string player, Func<Task<string>> fetch, IClock clock, CancellationToken closed)
        {
            this.player = player;
            this.fetch = fetch;
            this.clock = clock;
            this.closed = closed;
        }

        /// <summary>Calls that need a token at the same time share one fetch.</summary>
        public Task<string> Get() => current == null || current.IsFaulted || current.IsCanceled ? current = Fetch() : current;

        public void Discard(string token)
        {
            if (current?.Status == TaskStatus.RanToCompletion && current.Result == token) current = null;
        }

        async Task<string> Fetch()
        {
            using var waiting = CancellationTokenSource.CreateLinkedTokenSource(closed);
            var fetching = fetch();
            if (!fetching.IsCompleted) await Task.WhenAny(fetching, clock.Delay(FetchTimeout, waiting.Token));
            waiting.Cancel();
            if (!fetching.IsCompleted) throw new TimeoutException("the function for tokens did not return");

            var token = (await fetching ?? "").Trim();
            // Keys belong to a player, so under another's token a repeat would charge that other player.
            if (SubjectOf(token) == player) return token;
            throw new RejectedException(RejectedException.InvalidToken, $"The token is not a JWT whose sub is {player}.");
        }

        static string? SubjectOf(string token)
        {
            var parts = token.Split('.');
            if (parts.Length != 3) return null;
            var claims = parts[1].Replace('-', '+').Replace('_', '/').PadRight((parts[1].Length + 3) / 4 * 4, '=');
            try
            {
                return Json.Parse(Encoding.UTF8.GetString(Convert.FromBase64String(claims)))["sub"].AsString();
            }
            catch (FormatException)
            {
                return null;
            }
        }
    }
}
