#nullable enable
using System;
using System.Threading;
using System.Threading.Tasks;
using UnityEngine;

namespace Twinstep
{
    /// <summary>Waits frame by frame, since web builds have no timers. A paused game does not stop it.</summary>
    public sealed class UnityClock : IClock
    {
        public DateTimeOffset UtcNow => DateTimeOffset.UtcNow;

        public TimeSpan Elapsed => TimeSpan.FromSeconds(Time.realtimeSinceStartupAsDouble);

        public async Task Delay(TimeSpan time, CancellationToken cancel)
        {
            for (var until = Elapsed + time; Elapsed < until; await Task.Yield()) cancel.ThrowIfCancellationRequested();
        }
    }
}
