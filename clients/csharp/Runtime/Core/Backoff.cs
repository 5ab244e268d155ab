#nullable enable
using System;

namespace Twinstep
{
    /// <summary>Pauses that double, each partly random so that players do not all return at once.</summary>
    sealed class Backoff
    {
        readonly Random random = new Random(Guid.NewGuid().GetHashCode());
        readonly double longestS;
        double pauseS;

        public Backoff(double firstS, double longestS)
        {
            pauseS = firstS;
            this.longestS = longestS;
        }

        public TimeSpan Next()
        {
            var pause = TimeSpan.FromSeconds(pauseS * (1 + random.NextDouble()) / 2);
            pauseS = Math.Min(2 * pauseS, longestS);
            return pause;
        }
    }
}
