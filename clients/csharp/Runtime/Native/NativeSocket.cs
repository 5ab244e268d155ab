#nullable enable
using System;
using System.IO;
using System.Net.WebSockets;
using System.Text;
using System.Threading;
using System.Threading.Tasks;

namespace Twinstep
{
    /// <summary>.NET's own WebSocket, which web builds do not have.</summary>
    public sealed class NativeSocket : ISocket
    {
        const int MaxMessageBytes = 1024 * 1024;

        static readonly TimeSpan ConnectTimeout = TimeSpan.FromSeconds(8);

        public async Task Listen(Uri url, string token, Action opened, Action<string> heard, CancellationToken cancel)
        {
            using var socket = new ClientWebSocket();
            socket.Options.SetRequestHeader("Authorization", "Bearer " + token);
            using (var connecting = CancellationTokenSource.CreateLinkedTokenSource(cancel))
            {
                connecting.CancelAfter(ConnectTimeout);
                await socket.ConnectAsync(url, connecting.Token);
            }
            opened();

            var buffer = new byte[16 * 1024];
            using var message = new MemoryStream();
            while (message.Length <= MaxMessageBytes)
            {
                var part = await socket.ReceiveAsync(new ArraySegment<byte>(buffer), cancel);
                if (part.MessageType == WebSocketMessageType.Close) return;
                message.Write(buffer, 0, part.Count);
                if (!part.EndOfMessage) continue;
                heard(Encoding.UTF8.GetString(message.ToArray()));
                message.SetLength(0);
            }
        }
    }
}
