/* Names that GStreamer insists on finding, in the driver or in the video decoder's library, and
 * then does not need. */

#define NOT_SUPPORTED 801
#define ABSENT(name)          \
    int name(void);           \
    int name(void)            \
    {                         \
        return NOT_SUPPORTED; \
    }

#ifdef AS_NVCUVID
/* nvcodec registers no element, not even cudaupload, unless this library loads. */
ABSENT(cuvidCreateDecoder)
ABSENT(cuvidCreateVideoParser)
ABSENT(cuvidCtxLock)
ABSENT(cuvidCtxLockCreate)
ABSENT(cuvidCtxLockDestroy)
ABSENT(cuvidCtxUnlock)
ABSENT(cuvidDecodePicture)
ABSENT(cuvidDestroyDecoder)
ABSENT(cuvidDestroyVideoParser)
ABSENT(cuvidGetDecoderCaps)
ABSENT(cuvidMapVideoFrame)
ABSENT(cuvidMapVideoFrame64)
ABSENT(cuvidParseVideoData)
ABSENT(cuvidUnmapVideoFrame)
ABSENT(cuvidUnmapVideoFrame64)
#elif defined AS_NVRTC
/* It hides the real library, which crashes beside the stand-in. */
ABSENT(nvrtc_hidden)
#else
ABSENT(cuCtxDisablePeerAccess)
ABSENT(cuCtxEnablePeerAccess)
ABSENT(cuCtxGetLimit)
ABSENT(cuCtxSetLimit)
ABSENT(cuGLGetDevices_v2)
ABSENT(cuGraphicsEGLRegisterImage)
ABSENT(cuGraphicsGLRegisterBuffer)
ABSENT(cuGraphicsGLRegisterImage)
ABSENT(cuGraphicsMapResources)
ABSENT(cuGraphicsResourceGetMappedEglFrame)
ABSENT(cuGraphicsResourceGetMappedPointer_v2)
ABSENT(cuGraphicsResourceSetMapFlags_v2)
ABSENT(cuGraphicsSubResourceGetMappedArray)
ABSENT(cuGraphicsUnmapResources)
ABSENT(cuGraphicsUnregisterResource)
ABSENT(cuIpcCloseMemHandle)
ABSENT(cuIpcGetEventHandle)
ABSENT(cuIpcGetMemHandle)
ABSENT(cuIpcOpenEventHandle)
ABSENT(cuIpcOpenMemHandle)
ABSENT(cuMemcpyDtoD_v2)
ABSENT(cuMemcpyDtoH_v2)
ABSENT(cuMemcpyHtoD_v2)
ABSENT(cuMemsetD2D16Async)
ABSENT(cuMemsetD2D16_v2)
ABSENT(cuMemsetD2D32Async)
ABSENT(cuMemsetD2D32_v2)
ABSENT(cuMemsetD2D8Async)
ABSENT(cuMemsetD2D8_v2)
ABSENT(cuTexObjectCreate)
ABSENT(cuTexObjectDestroy)
#endif
