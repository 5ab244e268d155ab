using System;
using System.Collections.Concurrent;
using System.Globalization;
using System.Threading;
using System.Threading.Tasks;

/// <summary>With no argument, the scenarios' driver. With one, that check. Both run on one thread, as in Unity.</summary>
sealed class Program : SynchronizationContext
{
    readonly BlockingCollection<Action> work = new();

    public override void Post(SendOrPostCallback callback, object state) => work.Add(() => callback(state));

    static void Main(string[] arguments)
    {
        // A Buddhist calendar, and signs that spoil any number that is read or written by culture.
        var culture = new CultureInfo("th-TH");
        culture.NumberFormat.NumberDecimalSeparator = ",";
        culture.NumberFormat.NumberGroupSeparator = ".";
        culture.NumberFormat.NegativeSign = "~";
        CultureInfo.CurrentCulture = culture;

        var loop = new Program();
        SetSynchronizationContext(loop);
        var running = arguments is [var check] ? (Task)typeof(Checks).GetMethod(check).Invoke(new Checks(), null) : new Driver().Run();
        running.ContinueWith(_ => loop.work.Add(() => { }), TaskScheduler.Default);
        while (!running.IsCompleted) loop.work.Take()();
        running.GetAwaiter().GetResult();
    }
}
