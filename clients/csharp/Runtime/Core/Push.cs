#nullable enable
using System;
using System.Collections.Generic;
using System.Threading;
using System.Threading.Tasks;

namespace Twinstep
{
    /// <summary>A socket that reconnects, drops repeats, and catches up on what it missed.</summary>
    sealed class Push : IDisposable
    {
        const int RememberedIds = 4096;

        // A socket that closes sooner counts as a failure, so a server that hangs up is not hammered.
        static readonly TimeSpan Steady = TimeSpan.FromSeconds(10);

        readonly TwinstepClient client;
        readonly Transactions transactions;
        readonly PushHandlers handlers;
        readonly Platform platform;
        readonly CancellationTokenSource stopping;
        readonly HashSet<string> heardIds = new HashSet<string>();
        readonly Queue<string> heardInOrder = new Queue<string>();

        public Push(TwinstepClient client, Transactions transactions, PushHandlers handlers, Platform platform, CancellationToken closed)
        {
            this.client = client;
            this.transactions = transactions;
            this.handlers = handlers;
            this.platform = platform;
            stopping = CancellationTokenSource.CreateLinkedTokenSource(closed);
        }

        public void Dispose() => stopping.Cancel();

        public async Task Run(ISocket socket, Uri url, Tokens tokens)
        {
            Backoff? backoff = null;
            while (!stopping.IsCancellationRequested)
            {
                var began = platform.Clock.Elapsed;
                string? token = null;
                try
                {
                    token = await tokens.Get();
                    stopping.Token.ThrowIfCancellationRequested();
                    await socket.Listen(url, token, Opened, message => Guard(() => Hear(message)), stopping.Token);
                }
                catch (Exception)
                {
                    // Being offline is ordinary, and the cure for every cause is to connect again.
                }
                // A socket does not say why it failed, and the usual reason is that its token has expired.
                if (token != null) tokens.Discard(token);
                if (backoff == null || platform.Clock.Elapsed - began > Steady) backoff = new Backoff(firstS: 0.5, longestS: 30);
                await Task.WhenAny(platform.Clock.Delay(backoff.Next(), stopping.Token)); // It does not throw if cancelled.
            }
        }

        void Opened()
        {
            Guard(() => handlers.Connected?.Invoke());
            _ = CatchUp();
        }

        void Hear(string message)
        {
            var heard = new PushEvent(Json.Parse(message));
            if (!heardIds.Add(heard.Id)) return;
            heardInOrder.Enqueue(heard.Id);
            if (heardInOrder.Count > RememberedIds) heardIds.Remove(heardInOrder.Dequeue());

            Guard(() => handlers.Event?.Invoke(heard));
            if (heard.Type.StartsWith("transaction.", StringComparison.Ordinal) && transactions.AnyUnknown) _ = CatchUp();
        }

        async Task CatchUp()
        {
            if (stopping.IsCancellationRequested) return;
            try
            {
                foreach (var outcome in await client.Resume()) Guard(() => handlers.Outcome?.Invoke(outcome));
            }
            catch (Exception error)
            {
                platform.Report(error);
            }
        }

        /// <summary>Once stopped it calls nothing, since the screen may now be another player's.</summary>
        void Guard(Action handle)
        {
            try
            {
                if (!stopping.IsCancellationRequested) handle();
            }
            catch (Exception error)
            {
                platform.Report(error);
            }
        }
    }
}
