#nullable enable
using System.IO;
using System.Text;
using System.Threading;
using System.Threading.Tasks;
using UnityEngine.Networking;

namespace Twinstep
{
    public sealed class UnityTransport : ITransport
    {
        public async Task<HttpReply> Send(HttpCall call, CancellationToken cancel)
        {
            using var request = new UnityWebRequest(call.Url, call.Method);
            request.downloadHandler = new DownloadHandlerBuffer();
            request.timeout = (int)call.Timeout.TotalSeconds;
            request.redirectLimit = 0; // The API never redirects, and the token is for it alone.
            if (call.Body != null)
            {
                request.uploadHandler = new UploadHandlerRaw(Encoding.UTF8.GetBytes(call.Body));
                request.SetRequestHeader("Content-Type", "application/json");
            }
            foreach (var header in call.Headers) request.SetRequestHeader(header.Key, header.Value);

            var sending = request.SendWebRequest();
            while (!sending.isDone)
            {
                cancel.ThrowIfCancellationRequested();
                await Task.Yield();
            }
            if (request.result == UnityWebRequest.Result.ConnectionError) throw new IOException(request.error);
            return new HttpReply(
                (int)request.responseCode,
                request.downloadHandler.text,
                request.GetResponseHeader("Content-Type"),
                request.GetResponseHeader("Retry-After"));
        }
    }
}
