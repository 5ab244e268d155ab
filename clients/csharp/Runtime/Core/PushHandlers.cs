#nullable enable
using System;

namespace Twinstep
{
    /// <summary>What the game does on push. What a handler throws is reported, and stops nothing.</summary>
    public sealed class PushHandlers
    {
        /// <summary>The socket has opened, or opened again. Events may have been missed, so read what is on screen afresh.</summary>
        public Action? Connected { get; set; }

        /// <summary>An event that has not been heard before.</summary>
        public Action<PushEvent>? Event { get; set; }

        /// <summary>Each outcome of Resume, which runs on connecting, and when an event may have settled an unknown one.</summary>
        public Action<Outcome>? Outcome { get; set; }
    }

    public sealed class PushEvent
    {
        internal PushEvent(Json json)
        {
            Id = json["id"].AsString();
            Type = json["type"].AsString();
            Data = json["data"];
            Transaction = json["transaction"].IsNull ? null : json["transaction"].AsString();
        }

        public string Id { get; }

        /// <summary>Such as lottery.drawn, transaction.completed or transaction.refused.</summary>
        public string Type { get; }

        public Json Data { get; }

        /// <summary>The id of the transaction that it came from.</summary>
        public string? Transaction { get; }
    }
}
